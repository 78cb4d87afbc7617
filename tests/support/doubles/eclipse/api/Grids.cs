// Images and doses. Data is kept in ascending order, and mirrored for the patient's position as it is handed out.
using System;
using System.Collections.Generic;
using System.Linq;
using VMS.TPS.Common.Model.Types;

namespace VMS.TPS.Common.Model.API
{
    sealed class Grid
    {
        internal readonly double[] Low, Step;
        internal readonly int[] Size, Sign;

        internal Grid(double[] low, double[] step, int[] size, string position)
        {
            Low = low; Step = step; Size = size;
            int y = position.EndsWith("P") ? -1 : 1, z = position.StartsWith("FF") ? -1 : 1;
            Sign = new[] { y * z, y, z };
        }

        internal static PatientOrientation Orientation(string position)
        {
            string[] codes = { "HFS", "HFP", "HFDR", "HFDL", "FFS", "FFP", "FFDR", "FFDL" };
            return (PatientOrientation)(Array.IndexOf(codes, position) + 1);
        }

        internal static IEnumerable<VVector> Line(VVector start, VVector stop, int count)
        {
            Site.Require(count > 1, "A profile needs at least two points");
            return Enumerable.Range(0, count).Select(n => start + (stop - start) * n / (count - 1));
        }

        internal int Ascending(int axis, int index)
        {
            if (index < 0 || index >= Size[axis]) throw new ArgumentOutOfRangeException("index");
            return Sign[axis] > 0 ? index : Size[axis] - 1 - index;
        }

        internal VVector Center(int i, int j, int k)
        {
            return new VVector(Low[0] + i * Step[0], Low[1] + j * Step[1], Low[2] + k * Step[2]);
        }

        internal VVector Origin { get { return Center(Ascending(0, 0), Ascending(1, 0), Ascending(2, 0)); } }

        internal void Copy(int plane, int[,] buffer, Func<int, int, int, int> voxel)
        {
            if (buffer.GetLength(0) != Size[0] || buffer.GetLength(1) != Size[1])
                throw new ArgumentException("The buffer must be int[XSize, YSize]");
            int k = Ascending(2, plane);
            for (int x = 0; x < Size[0]; x++)
                for (int y = 0; y < Size[1]; y++) buffer[x, y] = voxel(Ascending(0, x), Ascending(1, y), k);
        }
    }

    /// <summary>Water, in pixels of 1 mm, and a little larger than the contours on every side.</summary>
    public class Image : ApiDataObject
    {
        const int SpareMillimetres = 30, SparePlanes = 5;
        internal readonly Grid grid;
        internal readonly int[] low, high;
        internal readonly double spacing;
        readonly string frame, position;
        VVector userOrigin;

        internal Image(Patient patient, string id, Node set, string position) : base(patient, id)
        {
            double[] from = set["low"].Numbers, to = set["high"].Numbers;
            spacing = set["spacing"].Number;
            frame = set["frame"].Text;
            this.position = position;
            int planes = (int)Math.Round((to[2] - from[2]) / spacing) + 1 + 2 * SparePlanes;
            low = Mask.PerAxis(a => a == 2 ? 0 : (int)from[a] - SpareMillimetres);
            high = Mask.PerAxis(a => a == 2 ? planes : (int)to[a] + SpareMillimetres);
            double[] first = { low[0] + 0.5, low[1] + 0.5, from[2] - SparePlanes * spacing };
            grid = new Grid(first, new[] { 1, 1, spacing }, Mask.PerAxis(a => high[a] - low[a]), position);
        }

        internal int Plane(double z) { return (int)Math.Round((z - grid.Low[2]) / spacing); }
        internal double Height(int plane) { return grid.Low[2] + plane * spacing; }
        internal VVector Center(int i, int j, int k) { return new VVector(i + 0.5, j + 0.5, Height(k)); }

        internal Mask Clip(Mask mask)
        {
            return mask.Window(
                Mask.PerAxis(a => Math.Max(low[a], mask.Low[a])), Mask.PerAxis(a => Math.Min(high[a], mask.High[a])));
        }

        public int XSize { get { return Read(grid).Size[0]; } }
        public int YSize { get { return Read(grid).Size[1]; } }
        public int ZSize { get { return Read(grid).Size[2]; } }
        public double XRes { get { return Read(grid).Step[0]; } }
        public double YRes { get { return Read(grid).Step[1]; } }
        public double ZRes { get { return Read(grid).Step[2]; } }
        public VVector XDirection { get { return new VVector(Read(grid).Sign[0], 0, 0); } }
        public VVector YDirection { get { return new VVector(0, Read(grid).Sign[1], 0); } }
        public VVector ZDirection { get { return new VVector(0, 0, Read(grid).Sign[2]); } }
        public VVector Origin { get { return Read(grid).Origin; } }
        public VVector UserOrigin { get { return Read(userOrigin); } set { Edit(() => userOrigin = value); } }
        public PatientOrientation ImagingOrientation { get { return Grid.Orientation(Read(position)); } }
        public string FOR { get { return Read(frame); } }
        public double VoxelToDisplayValue(int voxelValue) { Enter(); return voxelValue - 1000; }

        public void GetVoxels(int planeIndex, int[,] preallocatedBuffer)
        {
            Enter();
            grid.Copy(planeIndex, preallocatedBuffer, (i, j, k) => 1000);
        }
    }

    /// <summary>A whole course's dose in Gy, indexed [z, y, x].</summary>
    sealed class DoseField
    {
        internal readonly Grid Grid;
        readonly Lazy<float[]> values;
        internal DoseField(Grid grid, Func<float[]> load) { Grid = grid; values = new Lazy<float[]>(load); }
        internal float[] Values { get { return values.Value; } }

        internal static DoseField From(Node dose, string position)
        {
            if (dose.IsNull) return null;
            int[] size = Array.ConvertAll(dose["size"].Numbers, count => (int)count);
            var grid = new Grid(dose["origin"].Numbers, dose["step"].Numbers, size, position);
            return new DoseField(grid, () => Site.ReadArray<float>(dose["file"].Text, 4));
        }

        internal DoseField Map(Func<VVector, double, double> change)
        {
            int nx = Grid.Size[0], ny = Grid.Size[1];
            return new DoseField(Grid, () => Values.Select(
                (gray, n) => (float)change(Grid.Center(n % nx, n / nx % ny, n / nx / ny), gray)).ToArray());
        }

        /// <summary>Trilinear, level across the outer half of the outermost voxels, and NaN beyond them.</summary>
        internal double At(VVector point)
        {
            int i, j, k, row = Grid.Size[0], plane = row * Grid.Size[1];
            double u = Locate(0, point.x, out i), v = Locate(1, point.y, out j), w = Locate(2, point.z, out k), sum = 0;
            if (double.IsNaN(u + v + w)) return double.NaN;
            float[] gray = Values;
            for (int corner = 0; corner < 8; corner++)
            {
                int a = corner & 1, b = corner >> 1 & 1, c = corner >> 2;
                double weight = (a == 1 ? u : 1 - u) * (b == 1 ? v : 1 - v) * (c == 1 ? w : 1 - w);
                sum += weight * gray[(k + c) * plane + (j + b) * row + i + a];
            }
            return sum;
        }

        double Locate(int axis, double mm, out int below)
        {
            double at = (mm - Grid.Low[axis]) / Grid.Step[axis];
            below = Math.Max(Math.Min((int)at, Grid.Size[axis] - 2), 0);
            return at < -0.5 || at > Grid.Size[axis] - 0.5 ? double.NaN : Math.Max(Math.Min(at - below, 1), 0);
        }
    }

    public class Dose : ApiDataObject
    {
        // Raw zero is not zero dose, so that a script must find the offset as well as the slope.
        const double RawPerGray = 1 << 20, RawAtZero = RawPerGray;
        internal readonly PlanningItem item;
        internal readonly DoseField field;

        internal Dose(PlanningItem item, DoseField field) : base(item.owner, "")
        {
            this.item = item; this.field = field;
        }

        Grid Layout { get { return Read(field).Grid; } }
        DoseValue Shown(double gray) { return item.Present(gray, item.presentation); }

        public int XSize { get { return Layout.Size[0]; } }
        public int YSize { get { return Layout.Size[1]; } }
        public int ZSize { get { return Layout.Size[2]; } }
        public double XRes { get { return Layout.Step[0]; } }
        public double YRes { get { return Layout.Step[1]; } }
        public double ZRes { get { return Layout.Step[2]; } }
        public VVector XDirection { get { return new VVector(Layout.Sign[0], 0, 0); } }
        public VVector YDirection { get { return new VVector(0, Layout.Sign[1], 0); } }
        public VVector ZDirection { get { return new VVector(0, 0, Layout.Sign[2]); } }
        public VVector Origin { get { return Layout.Origin; } }
        public string UID { get { return "1.2.246.352.71.7." + (uint)Read(field).GetHashCode(); } }
        public DoseValue DoseMax3D { get { return Shown(Read(field).Values.Max()); } }
        public DoseValue VoxelToDoseValue(int voxelValue)
        {
            Enter(); return Shown((voxelValue - RawAtZero) / RawPerGray);
        }
        public DoseValue GetDoseToPoint(VVector at) { Enter(); return Shown(field.At(at)); }

        public VVector DoseMax3DLocation
        {
            get
            {
                int n = Array.IndexOf(field.Values, field.Values.Max());
                return Layout.Center(n % XSize, n / XSize % YSize, n / XSize / YSize);
            }
        }

        public void GetVoxels(int planeIndex, int[,] preallocatedBuffer)
        {
            Enter();
            float[] gray = field.Values;
            int nx = XSize, ny = YSize;
            Layout.Copy(
                planeIndex, preallocatedBuffer,
                (i, j, k) => (int)Math.Round(gray[(k * ny + j) * nx + i] * RawPerGray + RawAtZero));
        }

        public DoseProfile GetDoseProfile(VVector start, VVector stop, double[] preallocatedBuffer)
        {
            Enter();
            var profile = new DoseProfile();
            foreach (VVector at in Grid.Line(start, stop, preallocatedBuffer.Length))
                profile.points.Add(new ProfilePoint(at, preallocatedBuffer[profile.Count] = Shown(field.At(at)).Dose));
            return profile;
        }
    }

    public class PlanningItemDose : Dose
    {
        internal PlanningItemDose(PlanningItem item, DoseField field) : base(item, field) { }
    }
}
