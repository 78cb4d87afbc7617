// A plan's objectives, with its normal-tissue objective last: listing, checking, adding and removing them.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Text;
using VMS.TPS.Common.Model.API;
using VMS.TPS.Common.Model.Types;
using Operator = VMS.TPS.Common.Model.Types.OptimizationObjectiveOperator;

namespace Priorplan
{
    public class Objectives
    {
        static readonly Dictionary<string, string> Fields = new Dictionary<string, string>
        {
            { "Upper", "dose_gy volume_percent weight" }, { "Lower", "dose_gy volume_percent weight" },
            { "Mean", "dose_gy weight" },
            { "Upper gEUD", "a dose_gy weight" }, { "Lower gEUD", "a dose_gy weight" }, { "Exact gEUD", "a dose_gy weight" },
            { "NTO", "distance_mm end_percent falloff start_percent weight" }, { "Automatic NTO", "weight" },
        };

        static readonly MethodInfo AddSbrtNto = typeof(OptimizationSetup).GetMethod("AddAutomaticSbrtNormalTissueObjective");  // from 18.0

        readonly OpenPlan plan;
        readonly OptimizationSetup setup;
        readonly List<object> held = new List<object>();
        public readonly List<Native> Listed;

        public Objectives(OpenPlan plan)
        {
            this.plan = plan;
            setup = plan.Plan is ExternalPlanSetup ? plan.Plan.OptimizationSetup : null;
            if (setup != null) held.AddRange(setup.Objectives);
            if (setup != null) held.AddRange(setup.Parameters.OfType<OptimizationNormalTissueParameter>());
            Listed = held.Select(Read).ToList();
        }

        public string Revision
        {
            get
            {
                string state = Frames.Json.Serialize(new object[] { plan.Patient.Id, OpenPlan.KeyOf(plan.Plan), Listed });
                return Convert.ToBase64String(Frames.Digest(Encoding.UTF8.GetBytes(state)));
            }
        }

        public object Describe(string locked)
        {
            var structures = plan.Plan.StructureSet.Structures.ToDictionary(
                each => each.Id, each => Edit.IsHelper(each.Id) && OpenPlan.HasVolume(each) ? (double?)each.Volume : null);
            return new { revision = Revision, locked, objectives = Listed, structures };
        }

        static Native Read(object item)
        {
            var native = new Native();
            var tissue = item as OptimizationNormalTissueParameter;
            if (tissue == null) Read((OptimizationObjective)item, native);
            else
            {
                native.variant = Newer.Is(tissue, "IsAutomaticSrs") ? "SRS" : Newer.Is(tissue, "IsAutomaticSbrt") ? "SBRT" : "";
                native.kind = tissue.IsAutomatic || native.variant != "" ? "Automatic NTO" : "NTO";
                if (native.kind == "NTO")
                    native.values = new Dictionary<string, double>
                    {
                        { "distance_mm", tissue.DistanceFromTargetBorderInMM }, { "falloff", tissue.FallOff },
                        { "start_percent", tissue.StartDosePercentage }, { "end_percent", tissue.EndDosePercentage },
                    };
                native.values["weight"] = tissue.Priority;
            }
            native.values = native.values.Where(each => !double.IsNaN(each.Value)).ToDictionary(each => each.Key, each => each.Value);
            if (!CanAdd(native)) native.why_kept = "a script could not add it again";
            return native;
        }

        static void Read(OptimizationObjective objective, Native native)
        {
            var point = objective as OptimizationPointObjective;
            var mean = objective as OptimizationMeanDoseObjective;
            var eud = objective as OptimizationEUDObjective;
            native.structure = objective.StructureId;
            native.kind = point != null ? objective.Operator.ToString()
                : eud != null ? objective.Operator + " gEUD" : mean != null ? "Mean" : "Line";
            native.values["weight"] = objective.Priority;
            if (native.kind != "Line") native.values["dose_gy"] = OpenPlan.Gy(point != null ? point.Dose : eud != null ? eud.Dose : mean.Dose);
            if (point != null) native.values["volume_percent"] = point.Volume;
            if (eud != null) native.values["a"] = eud.ParameterA;
        }

        public static bool CanAdd(Native native)
        {
            string names = string.Join(" ", native.values.Keys.OrderBy(name => name, StringComparer.Ordinal));
            bool isKnownVariant = string.IsNullOrEmpty(native.variant)
                || (native.kind == "Automatic NTO" && native.variant == "SBRT" && AddSbrtNto != null);
            return isKnownVariant && !native.is_constraint && Fields.ContainsKey(native.kind) && Fields[native.kind] == names
                && native.values.All(each => IsInRange(native.kind, each.Key, each.Value));
        }

        static bool IsInRange(string kind, string name, double value)
        {
            if (name == "a") return kind == "Upper gEUD" ? value >= 0.1 && value <= 40 : value >= -40 && value <= 1 && value != 0;
            return value >= 0 && value <= (name == "weight" ? 1000 : name == "volume_percent" ? 100 : 500);
        }

        public void Remove(int index)
        {
            if (held[index] is OptimizationObjective) setup.RemoveObjective((OptimizationObjective)held[index]);
            else setup.RemoveParameter((OptimizationParameter)held[index]);
        }

        public void Add(Native native)
        {
            var value = native.values;
            double priority = value["weight"];
            if (native.variant == "SBRT") AddSbrtNto.Invoke(setup, new object[] { priority });
            else if (native.kind == "Automatic NTO") setup.AddAutomaticNormalTissueObjective(priority);
            else if (native.kind == "NTO")
                setup.AddNormalTissueObjective(priority, value["distance_mm"], value["start_percent"], value["end_percent"], value["falloff"]);
            else if (native.kind == "Mean")
                setup.AddMeanDoseObjective(plan.Find(native.structure), plan.InSiteUnit(value["dose_gy"]), priority);
            else
            {
                var sense = (Operator)Enum.Parse(typeof(Operator), native.kind.Split(' ')[0]);
                Structure structure = plan.Find(native.structure);
                DoseValue dose = plan.InSiteUnit(value["dose_gy"]);
                if (value.ContainsKey("a")) setup.AddEUDObjective(structure, sense, dose, value["a"], priority);
                else setup.AddPointObjective(structure, sense, dose, value["volume_percent"], priority);
            }
        }
    }
}
