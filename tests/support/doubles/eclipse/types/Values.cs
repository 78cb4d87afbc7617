// Get-only properties have no setter at all, since pythonnet would call a private one.
using System;
using System.Collections;
using System.Collections.Generic;

[assembly: System.Runtime.CompilerServices.InternalsVisibleTo("VMS.TPS.Common.Model.API")]

namespace VMS.TPS.Common.Model.Types
{
    public struct VVector
    {
        double a, b, c;
        public VVector(double xComponent, double yComponent, double zComponent)
        {
            a = xComponent; b = yComponent; c = zComponent;
        }
        public double x { get { return a; } set { a = value; } }
        public double y { get { return b; } set { b = value; } }
        public double z { get { return c; } set { c = value; } }
        public double Length { get { return Math.Sqrt(a * a + b * b + c * c); } }
        public static VVector operator +(VVector u, VVector v) { return new VVector(u.a + v.a, u.b + v.b, u.c + v.c); }
        public static VVector operator -(VVector u, VVector v) { return new VVector(u.a - v.a, u.b - v.b, u.c - v.c); }
        public static VVector operator *(VVector v, double s) { return new VVector(v.a * s, v.b * s, v.c * s); }
        public static VVector operator *(double s, VVector v) { return v * s; }
        public static VVector operator /(VVector v, double s) { return new VVector(v.a / s, v.b / s, v.c / s); }
    }

    public struct DoseValue
    {
        public enum DoseUnit { Unknown, Gy, cGy, Percent }

        readonly double dose;
        readonly DoseUnit unit;
        public DoseValue(double value, DoseUnit unit) { dose = value; this.unit = unit; }
        public DoseValue(double value, string unitName)
        {
            int index = Array.IndexOf(new[] { "Gy", "cGy", "%" }, unitName);
            if (index < 0) throw new ArgumentException("Unknown dose unit " + unitName);
            dose = value;
            unit = (DoseUnit)(index + 1);
        }
        public double Dose { get { return dose; } }
        public DoseUnit Unit { get { return unit; } }
        public string UnitAsString { get { return new[] { "???", "Gy", "cGy", "%" }[(int)unit]; } }
        public bool IsAbsoluteDoseValue { get { return unit == DoseUnit.Gy || unit == DoseUnit.cGy; } }
        public bool IsRelativeDoseValue { get { return unit == DoseUnit.Percent; } }
        public bool IsUndefined() { return double.IsNaN(dose); }
        public static DoseValue UndefinedDose() { return new DoseValue(double.NaN, DoseUnit.Unknown); }
    }

    public struct DVHPoint
    {
        readonly DoseValue dose;
        readonly double volume;
        readonly string unit;
        public DVHPoint(DoseValue dose, double volume, string volumeUnit)
        {
            this.dose = dose; this.volume = volume; unit = volumeUnit;
        }
        public DoseValue DoseValue { get { return dose; } }
        public double Volume { get { return volume; } }
        public string VolumeUnit { get { return unit; } }
    }

    public struct MetersetValue
    {
        readonly double value;
        internal MetersetValue(double value) { this.value = value; }
        public double Value { get { return value; } }
    }

    public struct VRect<T> where T : struct
    {
        readonly T x1, y1, x2, y2;
        internal VRect(T x1, T y1, T x2, T y2) { this.x1 = x1; this.y1 = y1; this.x2 = x2; this.y2 = y2; }
        public T X1 { get { return x1; } }
        public T Y1 { get { return y1; } }
        public T X2 { get { return x2; } }
        public T Y2 { get { return y2; } }
    }

    public struct AxisAlignedMargins
    {
        internal readonly StructureMarginGeometry geometry;
        internal readonly double[] distances;
        public AxisAlignedMargins(
            StructureMarginGeometry geometry, double x1, double y1, double z1, double x2, double y2, double z2)
        {
            this.geometry = geometry;
            distances = new[] { x1, y1, z1, x2, y2, z2 };
        }
    }

    public struct ProfilePoint
    {
        readonly VVector position;
        readonly double value;
        internal ProfilePoint(VVector position, double value) { this.position = position; this.value = value; }
        public VVector Position { get { return position; } }
        public double Value { get { return value; } }
    }

    public struct SegmentProfilePoint
    {
        readonly VVector position;
        readonly bool value;
        internal SegmentProfilePoint(VVector position, bool value) { this.position = position; this.value = value; }
        public VVector Position { get { return position; } }
        public bool Value { get { return value; } }
    }

    public class DoseProfile : IEnumerable<ProfilePoint>
    {
        internal readonly List<ProfilePoint> points = new List<ProfilePoint>();
        internal DoseProfile() { }
        public int Count { get { return points.Count; } }
        public ProfilePoint this[int index] { get { return points[index]; } }
        public IEnumerator<ProfilePoint> GetEnumerator() { return points.GetEnumerator(); }
        IEnumerator IEnumerable.GetEnumerator() { return GetEnumerator(); }
    }

    public class SegmentProfile : IEnumerable<SegmentProfilePoint>
    {
        internal readonly List<SegmentProfilePoint> points = new List<SegmentProfilePoint>();
        internal SegmentProfile() { }
        public int Count { get { return points.Count; } }
        public SegmentProfilePoint this[int index] { get { return points[index]; } }
        public IEnumerator<SegmentProfilePoint> GetEnumerator() { return points.GetEnumerator(); }
        IEnumerator IEnumerable.GetEnumerator() { return GetEnumerator(); }
    }
}
