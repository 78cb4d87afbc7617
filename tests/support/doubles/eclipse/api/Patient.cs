using System;
using System.Collections.Generic;
using System.Linq;

namespace VMS.TPS.Common.Model.API
{
    public class Patient : ApiDataObject
    {
        internal readonly List<Course> courses = new List<Course>();
        internal readonly Dictionary<string, StructureSet> sets = new Dictionary<string, StructureSet>();
        internal bool modified, locked;

        internal Patient(string id, Node[] plans) : base(null, id)
        {
            owner = this;
            foreach (Node description in plans)
            {
                locked |= description["locked_by_other"].Flag;
                string key = description["set"].Text, name = description["course"].Text;
                if (!sets.ContainsKey(key)) sets[key] = new StructureSet(this, "CT_" + (sets.Count + 1), description);
                sets[key].Adapt(description);
                if (!courses.Any(own => own.id == name)) courses.Add(new Course(this, name));
                Course course = courses.First(own => own.id == name);
                PlanSetup plan = course.Add(sets[key], description);
                if (description["approved"].Flag) plan.Approve();
                if (description["plan_sum"].IsNull) continue;
                if (course.sums.Count == 0) course.sums.Add(new PlanSum(course, plan.set));
                course.sums[0].plans.Add(plan);
            }
        }

        internal IEnumerable<PlanSetup> AllPlans { get { return courses.SelectMany(course => course.plans); } }

        /// <summary>Returns what puts the courses, plans, structures and objectives back as they are now.</summary>
        internal Action Remember()
        {
            Action restore = () => modified = false;
            restore += Remember(courses);
            foreach (Course course in courses) restore += Remember(course.plans);
            foreach (PlanSetup plan in AllPlans) restore += plan.setup.Remember();
            foreach (StructureSet set in sets.Values)
            {
                restore += Remember(set.structures);
                foreach (Structure structure in set.structures) restore += structure.Remember();
            }
            return restore;
        }

        static Action Remember<T>(List<T> items) where T : SerializableObject
        {
            var before = items.ToList();
            return () =>
            {
                items.ForEach(item => item.removed = true);
                items.Clear();
                items.AddRange(before);
                items.ForEach(item => item.removed = false);
            };
        }

        public IEnumerable<Course> Courses { get { return Each(courses); } }
        public IEnumerable<StructureSet> StructureSets { get { return Each(sets.Values); } }
        public bool HasModifiedData { get { return Read(modified); } }
        public bool CanModifyData() { Enter(); return Site.MayWrite; }
        public bool CanAddCourse() { Enter(); return Site.Modifying; }

        public void BeginModifications()
        {
            Enter();
            Site.Require(Site.MayWrite, "The script is not allowed to modify data");
            Site.Modifying = true;
        }

        public Course AddCourse()
        {
            Edit(() => courses.Add(new Course(this, Site.NewId("C", courses))));
            return courses.Last();
        }
    }

    public class Course : ApiDataObject
    {
        internal readonly List<PlanSetup> plans = new List<PlanSetup>();
        internal readonly List<PlanSum> sums = new List<PlanSum>();
        internal Course(Patient patient, string id) : base(patient, id) { }

        internal PlanSetup Add(StructureSet set, Node description)
        {
            bool photons = description["modality"].Text == "Photons";
            plans.Add(photons ? new ExternalPlanSetup(this, set, description) : new PlanSetup(this, set, description));
            return plans.Last();
        }

        bool Removable(PlanSetup plan)
        {
            return plans.Contains(plan) && !plan.approved && !sums.Any(sum => sum.plans.Contains(plan));
        }

        public new string Id
        {
            get { return Read(id); }
            set { Edit(() => { Site.CheckId(value, 16, owner.courses.Where(c => c != this)); id = value; }); }
        }

        public Patient Patient { get { return Read(owner); } }
        public IEnumerable<PlanSetup> PlanSetups { get { return Each(plans); } }
        public IEnumerable<ExternalPlanSetup> ExternalPlanSetups
        {
            get { return PlanSetups.OfType<ExternalPlanSetup>(); }
        }
        public IEnumerable<PlanSum> PlanSums { get { return Each(sums); } }
        public IEnumerable<TreatmentPhase> TreatmentPhases
        {
            get
            {
                var unlinked = plans.SelectMany(plan => plan.description["unlinked_phases"].Items
                    .Select(phase => new RTPrescription(owner, plan.description, phase.Text)));
                return PlanSetups.Select(plan => plan.RTPrescription).Where(each => each != null).Concat(unlinked)
                    .Select(each => new TreatmentPhase(each));
            }
        }
        public bool CanAddPlanSetup(StructureSet structureSet) { Enter(); return Site.Modifying; }
        public bool CanRemovePlanSetup(PlanSetup planSetup) { Enter(); return Site.Modifying && Removable(planSetup); }

        public void RemovePlanSetup(PlanSetup planSetup)
        {
            Edit(() =>
            {
                Site.Require(Removable(planSetup), "The plan cannot be removed");
                planSetup.removed = plans.Remove(planSetup);
            });
        }

        public PlanSetup CopyPlanSetup(PlanSetup sourcePlan)
        {
            Edit(() =>
            {
                string free = Site.NewId("Plan", plans);
                PlanSetup copy = Add(sourcePlan.StructureSet, sourcePlan.description);
                copy.id = free;
                copy.setup.entries.Clear();
                copy.setup.entries.AddRange(sourcePlan.setup.entries.Select(entry => entry.Copy()));
            });
            return plans.Last();
        }
    }
}
