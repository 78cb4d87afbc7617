// A plan's treatment fields.
using System.Collections.Generic;
using System.Linq;
using VMS.TPS.Common.Model.API;
using VMS.TPS.Common.Model.Types;

namespace Priorplan
{
    public static class TreatmentFields
    {
        const int MostFieldInFieldPoints = 10;

        // Imaging fields are marked from 16.1.
        public static List<Beam> Of(PlanSetup plan)
        {
            return plan.Beams.Where(beam => !beam.IsSetupField && !Newer.Is(beam, "IsImagingTreatmentField")).ToList();
        }

        public static object Describe(Beam beam, PlanSetup plan)
        {
            var points = beam.ControlPoints.ToList();
            GantryDirection turn = beam.GantryDirection;
            double units = beam.Meterset.Value;
            bool isFieldInField = points.Count > 2 && points.Count <= MostFieldInFieldPoints;
            bool isModulated = beam.MLCPlanType == MLCPlanType.VMAT || (beam.MLCPlanType == MLCPlanType.DoseDynamic && !isFieldInField);
            return new
            {
                name = beam.Id,
                machine = beam.TreatmentUnit.Id,
                // Until it is optimized, a field looks like an open one without monitor units.
                monitor_units = units > 0 ? units : plan.IsDoseValid ? 0 : (double?)null,
                is_modulated = isModulated || plan.IsDoseValid ? isModulated : (bool?)null,
                avoided = Avoided(beam, plan),
                isocentre = OpenPlan.Xyz(beam.IsocenterPosition),
                source_distance_mm = beam.TreatmentUnit.SourceAxisDistance,
                sense = turn == GantryDirection.None ? 0 : turn == GantryDirection.Clockwise ? 1 : -1,
                gantry = points.Select(point => point.GantryAngle).ToArray(),
                couch = points.Select(point => point.PatientSupportAngle).ToArray(),
                weights = points.Select(point => double.IsNaN(point.MetersetWeight) ? null : (double?)point.MetersetWeight).ToArray(),
            };
        }

        static string IdOf(Beam beam) { return beam == null ? null : beam.Id; }

        // From 18.0.
        static object[][] Avoided(Beam beam, PlanSetup plan)
        {
            if (!(plan is ExternalPlanSetup) || plan.OptimizationSetup == null) return new object[0][];
            return plan.OptimizationSetup.Parameters
                .Where(each => Newer.Has(each, "AvoidanceSector1") && IdOf(Newer.Get(each, "Beam") as Beam) == beam.Id)
                .SelectMany(each => new[] { Newer.Get(each, "AvoidanceSector1"), Newer.Get(each, "AvoidanceSector2") })
                .Where(sector => sector != null && Newer.Is(sector, "IsDefined"))
                .Select(sector => new[] { Newer.Get(sector, "StartAngle"), Newer.Get(sector, "StopAngle") }).ToArray();
        }
    }
}
