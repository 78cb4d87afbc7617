// What plans and plan sums share: dose and DVHs.
using System;
using System.Collections.Generic;
using System.Linq;
using VMS.TPS.Common.Model.Types;

namespace VMS.TPS.Common.Model.API
{
    public abstract class PlanningItem : ApiDataObject
    {
        const int MostSamples = 200000;
        internal readonly Course course;
        internal readonly StructureSet set;
        internal DoseValuePresentation presentation;

        internal PlanningItem(Course course, StructureSet set, string id) : base(course.owner, id)
        {
            this.course = course; this.set = set;
        }

        internal abstract DoseField Field { get; }
        internal abstract double PrescribedGray { get; }

        internal DoseValue Present(double gray, DoseValuePresentation how)
        {
            if (how == DoseValuePresentation.Absolute) return Site.Absolute(gray);
            return new DoseValue(100 * gray / PrescribedGray, DoseValue.DoseUnit.Percent);
        }

        internal double Gray(DoseValue dose)
        {
            return dose.IsRelativeDoseValue ? dose.Dose / 100 * PrescribedGray : Site.Gray(dose);
        }

        /// <summary>Null where there is no dose or no geometry.</summary>
        DVHData Sample(Structure structure, DoseValuePresentation how)
        {
            set.CheckMember(structure);
            DoseField field = Field;
            if (field == null || double.IsNaN(Present(1, how).Dose)) return null;
            var doses = new List<double>();
            int stride = 1 + (int)Math.Sqrt(structure.shape.Count / MostSamples);
            structure.shape.Mask.Visit(stride, (i, j, k) => doses.Add(field.At(set.image.Center(i, j, k))));
            double all = doses.Count;
            doses.RemoveAll(double.IsNaN);
            doses.Sort();
            if (doses.Count == 0) return null;
            return new DVHData(doses, gray => Present(gray, how), structure.CubicCentimetres, doses.Count / all);
        }

        public PlanningItemDose Dose { get { return Read(Field) == null ? null : new PlanningItemDose(this, Field); } }
        public StructureSet StructureSet { get { return Read(set); } }

        public DoseValuePresentation DoseValuePresentation
        {
            get { return Read(presentation); }
            set { Enter(); presentation = value; }
        }

        public DVHData GetDVHCumulativeData(
            Structure structure, DoseValuePresentation dosePresentation, VolumePresentation volumePresentation,
            double binWidth)
        {
            Enter();
            Site.InRange(binWidth, 1e-4, double.MaxValue, "The bin width");
            DVHData data = Sample(structure, dosePresentation);
            if (data != null) data.Bin(binWidth, volumePresentation);
            return data;
        }

        public DoseValue GetDoseAtVolume(
            Structure structure, double volume, VolumePresentation volumePresentation,
            DoseValuePresentation requestedDosePresentation)
        {
            Enter();
            DVHData data = Sample(structure, requestedDosePresentation);
            return data == null ? DoseValue.UndefinedDose() : data.DoseAt(volume / data.Whole(volumePresentation));
        }

        public double GetVolumeAtDose(
            Structure structure, DoseValue dose, VolumePresentation requestedVolumePresentation)
        {
            Enter();
            double gray = Gray(dose);
            DVHData data = Sample(structure, DoseValuePresentation.Absolute);
            return data == null ? double.NaN : data.ShareAt(gray) * data.Whole(requestedVolumePresentation);
        }
    }

    public class DVHData
    {
        readonly List<double> ascending;
        readonly Func<double, DoseValue> present;
        readonly double volume, coverage;
        DVHPoint[] curve;

        internal DVHData(List<double> ascending, Func<double, DoseValue> present, double volume, double coverage)
        {
            this.ascending = ascending; this.present = present; this.volume = volume; this.coverage = coverage;
        }

        internal double Whole(VolumePresentation how) { return how == VolumePresentation.Relative ? 100 : volume; }

        internal DoseValue DoseAt(double share)
        {
            if (!(share >= 0 && share <= 1)) return DoseValue.UndefinedDose();
            return present(ascending[(int)Math.Round((1 - share) * (ascending.Count - 1))]);
        }

        internal double ShareAt(double gray)
        {
            int below = ascending.BinarySearch(gray - 1e-9);
            return 1 - (double)(below < 0 ? ~below : below) / ascending.Count;
        }

        internal void Bin(double width, VolumePresentation how)
        {
            double grayPerBin = width / present(1).Dose;
            string unit = how == VolumePresentation.Relative ? "%" : "cm\u00b3";
            curve = Enumerable.Range(0, (int)(MaxDose.Dose / width) + 2)
                .Select(
                    n => new DVHPoint(present(n * grayPerBin), ShareAt(n * grayPerBin) * Whole(how), unit)).ToArray();
        }

        public DVHPoint[] CurveData { get { return curve; } }
        public DoseValue MinDose { get { return DoseAt(1); } }
        public DoseValue MaxDose { get { return DoseAt(0); } }
        public DoseValue MedianDose { get { return DoseAt(0.5); } }
        public DoseValue MeanDose { get { return present(ascending.Average()); } }
        public double Volume { get { return volume; } }
        public double Coverage { get { return coverage; } }
        public double SamplingCoverage { get { return 1; } }

        public double StdDev
        {
            get
            {
                double mean = ascending.Average();
                return present(Math.Sqrt(ascending.Average(gray => (gray - mean) * (gray - mean)))).Dose;
            }
        }
    }

    public class PlanSum : PlanningItem
    {
        internal readonly List<PlanSetup> plans = new List<PlanSetup>();
        internal PlanSum(Course course, StructureSet set) : base(course, set, "Plan Sum") { }
        internal override double PrescribedGray { get { return double.NaN; } }

        internal override DoseField Field
        {
            get
            {
                if (plans.Any(plan => plan.Field == null)) return null;
                return plans.Select(plan => plan.Field).Aggregate((sum, next) => sum.Map((at, gray) =>
                {
                    double more = next.At(at);
                    return double.IsNaN(more) ? gray : gray + more;
                }));
            }
        }

        public Course Course { get { return Read(course); } }
        public IEnumerable<PlanSetup> PlanSetups { get { return Each(plans); } }

        public double GetPlanWeight(PlanSetup planSetupInPlanSum)
        {
            Enter();
            Site.Require(plans.Contains(planSetupInPlanSum), "The plan is not in the sum");
            return 1;
        }
    }
}
