// Voxel geometry. Voxel (i, j, k) spans [i, i + 1] by [j, j + 1] mm, on the k-th plane counted toward the head.
using System;
using System.Collections.Generic;
using System.Linq;
using VMS.TPS.Common.Model.Types;

namespace VMS.TPS.Common.Model.API
{
    sealed class Mask
    {
        // How far the surface lies beyond the centre of the outermost voxel, on average over a curved shape.
        static readonly double[] Surface = { 0.2, 0.2, 0.35 };
        internal static readonly Mask Nothing = new Mask(new int[3], new int[3]);
        internal readonly int[] Low, High, Size;
        internal readonly bool[] Inside;

        internal Mask(int[] low, int[] high)
        {
            Low = low;
            Size = PerAxis(a => Math.Max(high[a] - low[a], 0));
            High = PerAxis(a => low[a] + Size[a]);
            Inside = new bool[Size[0] * Size[1] * Size[2]];
        }

        internal static int[] PerAxis(Func<int, int> value) { return new[] { value(0), value(1), value(2) }; }
        internal int Index(int i, int j, int k) { return ((k - Low[2]) * Size[1] + j - Low[1]) * Size[0] + i - Low[0]; }

        internal bool At(int i, int j, int k)
        {
            return i >= Low[0] && i < High[0] && j >= Low[1] && j < High[1] && k >= Low[2] && k < High[2]
                && Inside[Index(i, j, k)];
        }

        internal int Count()
        {
            int count = 0;
            foreach (bool inside in Inside) if (inside) count++;
            return count;
        }

        internal void Visit(int stride, Action<int, int, int> voxel)
        {
            for (int k = Low[2]; k < High[2]; k++)
                for (int j = Low[1] + k % stride; j < High[1]; j += stride)
                    for (int i = Low[0] + k % stride; i < High[0]; i += stride)
                        if (At(i, j, k)) voxel(i, j, k);
        }

        internal Mask Window(int[] low, int[] high)
        {
            var result = new Mask(low, high);
            int[] from = PerAxis(a => Math.Max(low[a], Low[a])), to = PerAxis(a => Math.Min(high[a], High[a]));
            for (int k = from[2]; k < to[2] && from[0] < to[0]; k++)
                for (int j = from[1]; j < to[1]; j++)
                    Array.Copy(
                        Inside, Index(from[0], j, k), result.Inside, result.Index(from[0], j, k), to[0] - from[0]);
            return result;
        }

        internal Mask Complement(int[] low, int[] high)
        {
            Mask result = Window(low, high);
            bool[] inside = result.Inside;
            for (int n = 0; n < inside.Length; n++) inside[n] = !inside[n];
            return result;
        }

        /// <summary>Keeps the voxels that are in this mask only, in the other only, or in both, as asked.</summary>
        internal Mask Combine(Mask other, bool onlyThis, bool onlyOther, bool both)
        {
            int[] low = Low, high = High;
            if (onlyOther && other.Inside.Length > 0)
            {
                if (Inside.Length == 0) return other;
                low = PerAxis(a => Math.Min(Low[a], other.Low[a]));
                high = PerAxis(a => Math.Max(High[a], other.High[a]));
            }
            else if (!onlyThis)
            {
                low = PerAxis(a => Math.Max(Low[a], other.Low[a]));
                high = PerAxis(a => Math.Min(High[a], other.High[a]));
            }
            Mask result = Window(low, high);
            bool[] mine = result.Inside, theirs = other.Window(low, high).Inside;
            for (int n = 0; n < mine.Length; n++)
                mine[n] = theirs[n] ? (mine[n] ? both : onlyOther) : mine[n] && onlyThis;
            return result;
        }

        /// <summary>Reaches are in voxels, down and up each axis.</summary>
        internal Mask Expand(double[] down, double[] up)
        {
            if (Inside.Length == 0) return this;
            Func<double, int, int> whole = (reach, axis) => (int)(reach + Surface[axis] + 1e-6);
            Mask result = Window(PerAxis(a => Low[a] - whole(down[a], a)), PerAxis(a => High[a] + whole(up[a], a)));
            // Squared distance as a share of the margin: 0 to 250 is within it.
            const int Reach = 250;
            bool[] inside = result.Inside;
            var distance = new byte[inside.Length];
            for (int n = 0; n < inside.Length; n++) if (!inside[n]) distance[n] = 255;
            for (int axis = 0, stride = 1; axis < 3; stride *= result.Size[axis++])
            {
                var before = (byte[])distance.Clone();
                foreach (int step in new[] { -stride, stride })
                {
                    double reach = step < 0 ? down[axis] : up[axis];
                    var costs = new int[whole(reach, axis)];
                    for (int s = 0; s < costs.Length; s++)
                        costs[s] =
                            Math.Min((int)Math.Round(Reach * Math.Pow((s + 1 - Surface[axis]) / reach, 2)), Reach);
                    for (int n = 0; n < before.Length; n++)
                    {
                        int own = before[n];
                        if (own > Reach) continue;
                        // A voxel that is no farther than this one covers all that lies beyond it.
                        for (int s = 0, m = n + step; s < costs.Length && before[m] > own; s++, m += step)
                            if (own + costs[s] < distance[m]) distance[m] = (byte)(own + costs[s]);
                    }
                }
            }
            for (int n = 0; n < inside.Length; n++) inside[n] = distance[n] <= Reach;
            return result;
        }

        internal Mask Contract(double[] down, double[] up)
        {
            Mask outside = Complement(PerAxis(a => Low[a] - 1), PerAxis(a => High[a] + 1));
            return Combine(outside.Expand(up, down), true, false, false);
        }

        internal static Mask Fill(ILookup<int, VVector[]> planes)
        {
            int[] low = PerAxis(a => int.MaxValue), high = PerAxis(a => int.MinValue);
            var crossings = new List<int[]>();
            foreach (var plane in planes)
                foreach (VVector[] polygon in plane)
                    for (int n = 0; n < polygon.Length; n++)
                    {
                        VVector p = polygon[n], q = polygon[(n + 1) % polygon.Length];
                        for (int j = (int)Math.Ceiling(Math.Min(p.y, q.y) - 0.5); j + 0.5 < Math.Max(p.y, q.y); j++)
                        {
                            double x = p.x + (j + 0.5 - p.y) / (q.y - p.y) * (q.x - p.x);
                            int[] at = { (int)Math.Ceiling(x - 0.5), j, plane.Key };
                            crossings.Add(at);
                            for (int a = 0; a < 3; a++)
                            {
                                low[a] = Math.Min(low[a], at[a]);
                                high[a] = Math.Max(high[a], at[a] + 1);
                            }
                        }
                    }
            if (crossings.Count == 0) return Nothing;
            var mask = new Mask(low, high);
            bool[] inside = mask.Inside;
            foreach (int[] at in crossings) inside[mask.Index(at[0], at[1], at[2])] ^= true;
            // Every row is crossed an even number of times, so one sweep fills all of them even-odd.
            for (int n = 1; n < inside.Length; n++) inside[n] ^= inside[n - 1];
            return mask;
        }

        /// <summary>The loops along the voxels' edges on one plane; holes are further loops.</summary>
        internal IEnumerable<VVector[]> Outline(int k, double z)
        {
            if (k < Low[2] || k >= High[2]) yield break;
            int width = Size[0] + 1;
            int[] steps = { 1, width, -1, -width };
            var exits = new int[width * (Size[1] + 1)];
            for (int j = Low[1]; j < High[1]; j++)
                for (int i = Low[0]; i < High[0]; i++)
                {
                    if (!Inside[Index(i, j, k)]) continue;
                    int corner = (j - Low[1]) * width + i - Low[0];
                    if (!At(i, j - 1, k)) exits[corner] |= 1;
                    if (!At(i + 1, j, k)) exits[corner + 1] |= 2;
                    if (!At(i, j + 1, k)) exits[corner + 1 + width] |= 4;
                    if (!At(i - 1, j, k)) exits[corner + width] |= 8;
                }
            for (int start = 0; start < exits.Length; start++)
                while (exits[start] != 0)
                {
                    var loop = new List<VVector>();
                    int at = start, heading = -1;
                    do
                    {
                        int next = (heading + 1) % 4;
                        while ((exits[at] & 1 << next) == 0) next = (next + 3) % 4;
                        if (next != heading) loop.Add(new VVector(Low[0] + at % width, Low[1] + at / width, z));
                        exits[at] &= ~(1 << next);
                        at += steps[heading = next];
                    } while (at != start);
                    yield return loop.ToArray();
                }
        }
    }
}
