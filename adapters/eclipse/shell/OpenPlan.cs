// Reads a plan, in Gy whatever the site's unit, and runs its optimizer.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using VMS.TPS.Common.Model.API;
using VMS.TPS.Common.Model.Types;

namespace Priorplan
{
    public class OpenPlan
    {
        public readonly Patient Patient;
        public readonly PlanSetup Plan;

        public OpenPlan(Patient patient, PlanSetup plan)
        {
            if (plan.StructureSet == null) throw new Refusal("The plan has no structure set.");
            Patient = patient;
            Plan = plan;
        }

        public static string KeyOf(PlanSetup plan) { return plan.Course.Id + "/" + plan.Id; }

        public static double Gy(DoseValue dose)
        {
            if (dose.Unit == DoseValue.DoseUnit.Gy) return dose.Dose;
            return dose.Unit == DoseValue.DoseUnit.cGy ? dose.Dose / 100 : double.NaN;
        }

        public DoseValue InSiteUnit(double gy)
        {
            DoseValue.DoseUnit unit = Plan.TotalDose.Unit;
            return new DoseValue(unit == DoseValue.DoseUnit.cGy ? gy * 100 : gy, unit);
        }

        public Structure Find(string id) { return Plan.StructureSet.Structures.FirstOrDefault(each => each.Id == id); }

        public static bool HasVolume(Structure structure) { return structure.HasSegment && !structure.IsEmpty; }

        public string Locked
        {
            get
            {
                if (Plan.ApprovalStatus != PlanSetupApprovalStatus.UnApproved || Plan.IsTreated)
                    return "The plan is approved, reviewed or closed (" + Plan.ApprovalStatus + "), so it can only be checked.";
                if (!(Plan is ExternalPlanSetup)) return "The plan is not an external photon plan.";
                return double.IsNaN(Gy(Plan.TotalDose)) ? "The plan has no prescription, which tells the site's dose unit." : null;
            }
        }

        public WholeCourse Course { get { return new WholeCourse(Patient, Plan); } }

        List<Beam> Beams { get { return TreatmentFields.Of(Plan); } }

        string Radiation
        {
            get
            {
                if (Plan.PlanType == PlanType.Brachy) return "brachytherapy";
                if (Plan.PlanType == PlanType.ExternalBeam_Proton) return "proton";
                return Beams.Any(beam => (beam.EnergyModeDisplayName ?? "").EndsWith("E")) ? "electron" : "photon";
            }
        }

        public static double[] Xyz(VVector point) { return new[] { point.x, point.y, point.z }; }

        static object Lattice(Dose dose)
        {
            if (dose == null) return null;
            return new
            {
                origin = Xyz(dose.Origin),
                directions = new[] { Xyz(dose.XDirection), Xyz(dose.YDirection), Xyz(dose.ZDirection) },
                spacing = new[] { dose.XRes, dose.YRes, dose.ZRes },
                size = new[] { dose.XSize, dose.YSize, dose.ZSize },
            };
        }

        public object Describe()
        {
            return new
            {
                patient_id = Patient.Id,
                patient_name = Patient.Name ?? "",
                key = KeyOf(Plan),
                label = Plan.Id,
                scan = Plan.StructureSet.Image.FOR,
                unsupported = Course.Unsupported,
                doubts = Doubts().ToArray(),
                approved_others = Course.ApprovedOthers,
                position = Plan.TreatmentOrientation.ToString(),
                radiation = Radiation,
                fractions = Plan.NumberOfFractions,
                prescribed_fractions = Targets.Select(target => target.NumberOfFractions).Where(count => count > 0).ToArray(),
                prescriptions = Prescriptions().ToArray(),
                is_revised = Course.IsRevised,
                beams = Radiation == "photon" ? Beams.Select(beam => TreatmentFields.Describe(beam, Plan)).ToArray() : new object[0],
                grid = Lattice(Plan.Dose),
            };
        }

        IEnumerable<string> Doubts()
        {
            if (!Course.TellsBaseDose && Course.ApprovedOthers.Length == 0 && Others().Any())
                yield return "This version of Eclipse does not tell whether another plan is this one's base dose. It must have none.";
        }

        IEnumerable<RTPrescriptionTarget> Targets
        {
            get { return Plan.RTPrescription == null ? new RTPrescriptionTarget[0] : Plan.RTPrescription.Targets; }
        }

        // The dose at a point or a depth covers no target.
        IEnumerable<object> Prescriptions()
        {
            if (Gy(Plan.TotalDose) > 0) yield return new { dose_gy = Gy(Plan.TotalDose), structure = Plan.TargetVolumeID };
            foreach (RTPrescriptionTarget target in Targets)
            {
                double gy = Gy(target.DosePerFraction) * target.NumberOfFractions;
                if ((target.Type == RTPrescriptionTargetType.Volume || target.Type == RTPrescriptionTargetType.IsodoseLine) && gy > 0)
                    yield return new { dose_gy = gy, structure = target.TargetId };
            }
        }

        public object Structures(BinaryWriter array)
        {
            var shapes = new List<object>();
            int planes = Plan.StructureSet.Image.ZSize;
            foreach (Structure structure in Plan.StructureSet.Structures.Where(each => !Edit.IsHelper(each.Id)))
            {
                var outlines = new List<int>();
                for (int plane = HasVolume(structure) ? 0 : planes; plane < planes; plane++)
                    foreach (VVector[] outline in structure.GetContoursOnImagePlane(plane))
                    {
                        outlines.Add(outline.Length);
                        foreach (VVector point in outline)
                        {
                            array.Write(point.x);
                            array.Write(point.y);
                            array.Write(point.z);
                        }
                    }
                shapes.Add(new { name = structure.Id, type = structure.DicomType ?? "", outlines });
            }
            return new { shapes };
        }

        public IEnumerable<PlanSetup> Others()
        {
            Image image = Plan.StructureSet.Image;
            return Patient.Courses.SelectMany(course => course.PlanSetups).Where(other =>
                KeyOf(other) != KeyOf(Plan) && other.IsDoseValid && other.StructureSet != null
                && other.StructureSet.Image.FOR == image.FOR && other.StructureSet.Image.Id == image.Id);
        }

        public object Dose(string key, BinaryWriter array)
        {
            PlanSetup plan = key == null ? Plan : Others().Single(other => KeyOf(other) == key);
            if (!plan.IsDoseValid) throw new Refusal("The plan has no valid dose. Optimize it, or calculate its dose.");
            DoseValuePresentation asShown = plan.DoseValuePresentation;
            plan.DoseValuePresentation = DoseValuePresentation.Absolute;
            try
            {
                Dose dose = plan.Dose;
                const int Far = 1000000;
                double offset = Gy(dose.VoxelToDoseValue(0)), scale = (Gy(dose.VoxelToDoseValue(Far)) - offset) / Far;
                if (double.IsNaN(scale)) throw new Refusal("The dose is only relative. Enter the plan's prescription.");
                var plane = new int[dose.XSize, dose.YSize];
                var bytes = new byte[4 * plane.Length];
                for (int index = 0; index < dose.ZSize; index++)
                {
                    dose.GetVoxels(index, plane);
                    Buffer.BlockCopy(plane, 0, bytes, 0, bytes.Length);
                    array.Write(bytes);
                }
                double percent = plan.PlanNormalizationValue;
                string normalization = double.IsNaN(percent) || percent == 100 ? "not normalized"
                    : "normalized with the value " + percent.ToString("0.0", System.Globalization.CultureInfo.InvariantCulture) + "%";
                return new
                {
                    grid = Lattice(dose), type = "<i4", is_row_fastest = true, scale, offset, stale = (string)null,
                    normalization, algorithm = plan.PhotonCalculationModel ?? "",
                };
            }
            finally { plan.DoseValuePresentation = asShown; }
        }

        public object Measure(string id, double[] percent)
        {
            Structure structure = Find(id);
            double[] doses = !Plan.IsDoseValid ? null : percent.Select(each => Gy(Plan.GetDoseAtVolume(
                structure, each, VolumePresentation.Relative, DoseValuePresentation.Absolute))).ToArray();
            return new { volume_cc = structure.Volume, doses_gy = doses == null || doses.Any(double.IsNaN) ? null : doses };
        }

        // Without an intermediate dose, the final one differs from what the optimizer saw, most of all in lung.
        public void Optimize(bool arcs)
        {
            const OptimizationIntermediateDoseOption Intermediate = OptimizationIntermediateDoseOption.UseIntermediateDose;
            var plan = (ExternalPlanSetup)Plan;
            string mlc = Beams.Where(beam => beam.MLC != null).Select(beam => beam.MLC.Id).FirstOrDefault() ?? "";
            if (arcs) Require(plan.OptimizeVMAT(new OptimizationOptionsVMAT(Intermediate, mlc)), "optimization");
            else
            {
                Require(plan.Optimize(new OptimizationOptionsIMRT(1000, OptimizationOption.RestartOptimization,
                    OptimizationConvergenceOption.TerminateIfConverged, Intermediate, mlc)), "optimization");
                Require(plan.CalculateLeafMotions(), "leaf motion calculation");
            }
            Require(plan.CalculateDose(), "dose calculation");
        }

        static void Require(CalculationResult result, string what)
        {
            if (!result.Success) throw new Refusal("Eclipse's " + what + " failed; its calculation log has the cause.");
        }
    }
}
