// One change to a plan. All of it is checked before any of it is written. Only helpers are made or deleted.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Text.RegularExpressions;
using VMS.TPS.Common.Model.API;

namespace Priorplan
{
    public class Edit
    {
        const double MostMargin = 50;
        const int MostStructures = 99;
        static readonly string[] Operations = { "None", "Union", "Intersection", "Subtraction" };
        readonly OpenPlan plan;
        readonly Objectives objectives;
        readonly Request asked;

        public static bool IsHelper(string id) { return Regex.IsMatch(id, "^pp_.*_[bdfhjkqswxz]{3}$"); }

        public Edit(OpenPlan plan, Objectives objectives, Request asked)
        {
            this.plan = plan;
            this.objectives = objectives;
            this.asked = asked;
            var ids = plan.Plan.StructureSet.Structures.Select(each => each.Id).ToList();
            foreach (Step step in asked.make)
            {
                Require(IsHelper(step.name) && step.name.Length <= 16 && !ids.Contains(step.name, StringComparer.OrdinalIgnoreCase),
                    "a new structure '" + step.name + "'");
                Require(Operations.Contains(step.operation), "an unknown operation");
                foreach (Operand operand in Operands(step))
                {
                    Require(operand.names.Length > 0 && operand.names.All(ids.Contains), "a structure that is not there");
                    Require(Math.Abs(operand.mm) <= 3 * MostMargin, "a margin out of range");
                }
                ids.Add(step.name);
            }
            Require(asked.remove.All(index => index >= 0 && index < objectives.Listed.Count), "an objective that is not there");
            Require(asked.remove.Distinct().Count() == asked.remove.Length, "two changes to one objective");
            Require(asked.remove.All(index => objectives.Listed[index].why_kept == null), "a removal that cannot be undone");
            Require(asked.reweigh.Length == 0, "a new priority, which Eclipse cannot set");
            Require(asked.add.All(each => Objectives.CanAdd(each) && (each.kind.EndsWith("NTO") || ids.Contains(each.structure))),
                "an objective that cannot be made");
            var after = objectives.Listed.Where((each, index) => !asked.remove.Contains(index)).Concat(asked.add).ToList();
            Require(after.Count(each => each.kind.EndsWith("NTO")) < 2, "a second normal-tissue objective");
            foreach (string id in asked.delete)
                Require(IsHelper(id) && ids.Contains(id) && after.All(each => each.structure != id), "the deletion of '" + id + "'");
            RequireRoom();
        }

        // Counts the helpers, and the copies that Make needs meanwhile. A set that is over the limit shows that this
        // version of Eclipse has a higher one.
        void RequireRoom()
        {
            var isFine = plan.Plan.StructureSet.Structures.ToDictionary(each => each.Id, each => OpenPlan.HasVolume(each) && each.IsHighResolution);
            int present = isFine.Count, most = present;
            foreach (Step step in asked.make)
            {
                var sources = Sources(step).ToList();
                isFine[step.name] = sources.Any(id => isFine[id]);
                most = Math.Max(most, isFine.Count + (isFine[step.name] ? sources.Count(id => !isFine[id]) : 0));
            }
            if (most <= MostStructures || present > MostStructures) return;
            var inUse = plan.Patient.Courses.SelectMany(course => course.ExternalPlanSetups).Where(each => each.OptimizationSetup != null)
                .SelectMany(each => each.OptimizationSetup.Objectives).Select(each => each.StructureId);
            string unused = string.Join(", ", plan.Plan.StructureSet.Structures.Select(each => each.Id).Where(IsHelper)
                .Except(inUse).Except(asked.add.Select(each => each.structure)));
            throw new Refusal("The structure set has " + present + " of Eclipse's " + MostStructures + " structures, and the helpers need room for "
                + (most - present) + ". Delete " + (most - MostStructures) + "." + (unused == "" ? "" : " No objective uses these helpers: " + unused + "."));
        }

        static void Require(bool holds, string what)
        {
            if (!holds) throw new Refusal("The engine asked for " + what + ", so nothing was written.");
        }

        static Operand[] Operands(Step step) { return step.operation == "None" ? new[] { step.a } : new[] { step.a, step.b }; }

        static IEnumerable<string> Sources(Step step) { return Operands(step).SelectMany(operand => operand.names).Distinct(); }

        public string Summary
        {
            get
            {
                string made = string.Join(", ", asked.make.Select(step => step.name).Except(asked.delete));
                return "a change was written in full (" + asked.add.Length + " objectives added and " + asked.remove.Length
                    + " removed; new structures: " + (made == "" ? "none" : made) + ")";
            }
        }

        public void Write()
        {
            foreach (Step step in asked.make) Make(step);
            foreach (int index in asked.remove) objectives.Remove(index);
            // An objective on an empty structure is left out, which the engine sees when it reads back.
            foreach (Native each in asked.add)
                if (each.kind.EndsWith("NTO") || OpenPlan.HasVolume(plan.Find(each.structure))) objectives.Add(each);
            foreach (string id in asked.delete) plan.Plan.StructureSet.RemoveStructure(plan.Find(id));
        }

        // Resolutions cannot be mixed, and a conversion cannot be undone, so coarse structures are converted in copies.
        void Make(Step step)
        {
            StructureSet set = plan.Plan.StructureSet;
            var sources = Sources(step).ToDictionary(id => id, plan.Find);
            bool isFine = sources.Values.Any(source => source.IsHighResolution);
            var copies = new List<Structure>();
            try
            {
                foreach (string id in sources.Keys.Where(id => isFine && !sources[id].IsHighResolution).ToList())
                {
                    Structure copy = set.AddStructure("CONTROL", "pp_copy" + copies.Count + "_zzz");
                    copies.Add(copy);
                    copy.SegmentVolume = sources[id].SegmentVolume;
                    copy.ConvertToHighResolution();
                    sources[id] = copy;
                }
                SegmentVolume shape = Shape(step.a, sources), other = step.operation == "None" ? null : Shape(step.b, sources);
                if (other != null)
                    shape = step.operation == "Union" ? shape.Or(other) : step.operation == "Intersection" ? shape.And(other) : shape.Sub(other);
                Structure made = set.AddStructure(step.is_target ? "PTV" : "CONTROL", step.name);
                if (isFine) made.ConvertToHighResolution();
                made.SegmentVolume = shape;
            }
            finally { foreach (Structure copy in copies) set.RemoveStructure(copy); }
        }

        static SegmentVolume Shape(Operand operand, Dictionary<string, Structure> sources)
        {
            SegmentVolume shape = operand.names.Select(id => sources[id].SegmentVolume).Aggregate((first, next) => first.Or(next));
            int parts = (int)Math.Ceiling(Math.Abs(operand.mm) / MostMargin);
            for (int part = 0; part < parts; part++) shape = shape.Margin(operand.mm / parts);
            return shape;
        }
    }
}
