// What Eclipse tells of other dose that belongs with a plan: sums, base doses, phases and revised prescriptions.
using System;
using System.Collections.Generic;
using System.Linq;
using VMS.TPS.Common.Model.API;

namespace Priorplan
{
    public class WholeCourse
    {
        const string BaseDose = "BaseDosePlanningItem";  // from 16.1
        readonly Patient patient;
        readonly PlanSetup plan;

        public WholeCourse(Patient patient, PlanSetup plan)
        {
            this.patient = patient;
            this.plan = plan;
        }

        bool IsThePlan(PlanSetup other) { return other != null && OpenPlan.KeyOf(other) == OpenPlan.KeyOf(plan); }

        static PlanningItem BaseOf(PlanSetup plan)
        {
            return plan is ExternalPlanSetup ? (PlanningItem)Newer.Get(plan, BaseDose) : null;
        }

        public bool TellsBaseDose { get { return Newer.Has(plan, BaseDose); } }

        // Why the plan is only a part of its course, or null.
        public string Unsupported
        {
            get
            {
                PlanSum sum = patient.Courses.SelectMany(course => course.PlanSums).FirstOrDefault(each => each.PlanSetups.Any(IsThePlan));
                if (sum != null) return "The plan is part of the plan sum '" + sum.Id + "'.";
                if (BaseOf(plan) != null) return "The plan is optimized on top of the base dose '" + BaseOf(plan).Id + "'.";
                PlanSetup later = plan.Course.PlanSetups.FirstOrDefault(each => IsThePlan(BaseOf(each) as PlanSetup));
                if (later != null) return "The plan is the base dose of '" + later.Id + "'.";
                // The words for the phases depend on the site, so two different ones count as well as a boost.
                List<string> phases = Prescriptions.Select(each => (each.PhaseType ?? "").Trim()).Where(each => each != "")
                    .Distinct(StringComparer.OrdinalIgnoreCase).ToList();
                if (phases.Count > 1 || phases.Any(each => each.IndexOf("boost", StringComparison.OrdinalIgnoreCase) >= 0))
                    return "The plan's course is prescribed in phases (" + string.Join(", ", phases) + ").";
                return null;
            }
        }

        // Also those that no plan is linked to yet.
        IEnumerable<RTPrescription> Prescriptions
        {
            get
            {
                return plan.Course.TreatmentPhases.Where(phase => phase != null)
                    .SelectMany(phase => phase.Prescriptions ?? new RTPrescription[0])
                    .Concat(plan.Course.PlanSetups.Select(each => each.RTPrescription))
                    .Where(each => each != null).Select(each => each.LatestRevision ?? each);
            }
        }

        public string[] ApprovedOthers
        {
            get
            {
                return plan.Course.PlanSetups.Where(other => !IsThePlan(other) && other.ApprovalStatus.ToString() != "UnApproved"
                    && (other.IsTreated || other.ApprovalStatus.ToString().EndsWith("Approved"))).Select(other => other.Id).ToArray();
            }
        }

        public bool IsRevised
        {
            get
            {
                RTPrescription linked = plan.RTPrescription;
                return linked != null && linked.LatestRevision != null && !Doses(linked).SequenceEqual(Doses(linked.LatestRevision));
            }
        }

        static IEnumerable<string> Doses(RTPrescription prescription)
        {
            return prescription.Targets.Select(each => each.TargetId + " " + OpenPlan.Gy(each.DosePerFraction) + " " + each.NumberOfFractions)
                .OrderBy(each => each, StringComparer.Ordinal);
        }
    }
}
