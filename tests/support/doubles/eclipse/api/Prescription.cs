using System.Collections.Generic;
using System.Linq;
using VMS.TPS.Common.Model.Types;

namespace VMS.TPS.Common.Model.API
{
    public class RTPrescription : ApiDataObject
    {
        readonly Node plan;
        readonly string phase;
        readonly double factor;

        internal RTPrescription(Patient patient, Node plan, string phase, double factor = 1) : base(patient, "Prescription")
        {
            this.plan = plan; this.phase = phase; this.factor = factor;
        }

        public string PhaseType { get { return Read(phase); } }
        public RTPrescription LatestRevision
        {
            get { return plan["revised_by"].IsNull ? this : new RTPrescription(owner, plan, phase, plan["revised_by"].Number); }
        }
        public int? NumberOfFractions
        {
            get { return Read(plan)["rt_prescription_fractions"].Count ?? plan["fractions"].Count; }
        }
        public string Site { get { return Read(""); } }
        public string Status { get { return Read("Approved"); } }
        public string Technique { get { return Read(""); } }
        public IEnumerable<RTPrescriptionOrganAtRisk> OrgansAtRisk { get { yield break; } }

        /// <summary>The dose per fraction is the plan's, whatever the prescription's number of fractions.</summary>
        public IEnumerable<RTPrescriptionTarget> Targets
        {
            get
            {
                int fractions = NumberOfFractions ?? 1;
                return Each(plan["prescriptions"].Items.Select(item => new RTPrescriptionTarget(
                    owner, item["structure"].Text ?? item["description"].Text,
                    factor * item["dose"].Number / (plan["fractions"].Count ?? fractions), fractions,
                    plan["prescribed_as"].Text ?? "Volume")));
            }
        }
    }

    public class TreatmentPhase : ApiDataObject
    {
        readonly RTPrescription prescription;
        internal TreatmentPhase(RTPrescription prescription) : base(prescription.owner, "") { this.prescription = prescription; }
        public IEnumerable<RTPrescription> Prescriptions { get { return Each(new[] { prescription }); } }
    }

    public class RTPrescriptionTarget : ApiDataObject
    {
        readonly string target, type;
        readonly double gray;
        readonly int fractions;

        internal RTPrescriptionTarget(Patient patient, string target, double gray, int fractions, string type) : base(patient, "")
        {
            this.target = target; this.gray = gray; this.fractions = fractions; this.type = type;
        }

        public string TargetId { get { return Read(target); } }
        public DoseValue DosePerFraction { get { return Site.Absolute(Read(gray)); } }
        public int NumberOfFractions { get { return Read(fractions); } }
        public RTPrescriptionTargetType Type
        {
            get { return (RTPrescriptionTargetType)System.Enum.Parse(typeof(RTPrescriptionTargetType), Read(type)); }
        }
        public IEnumerable<RTPrescriptionConstraint> Constraints { get { yield break; } }
    }

    // No scenario has these, but a script that reads them must compile.
    public abstract class RTPrescriptionOrganAtRisk
    {
        public abstract string OrganAtRiskId { get; }
        public abstract IEnumerable<RTPrescriptionConstraint> Constraints { get; }
    }

    public abstract class RTPrescriptionConstraint
    {
        public abstract RTPrescriptionConstraintType ConstraintType { get; }
        public abstract string Value1 { get; }
        public abstract string Unit1 { get; }
        public abstract string Value2 { get; }
        public abstract string Unit2 { get; }
    }
}
