using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using VMS.TPS.Common.Model.Types;

namespace VMS.TPS.Common.Model.API
{
    public class Beam : ApiDataObject
    {
        internal const string MlcId = "Millennium120";
        internal readonly GantryDirection direction;
        internal readonly bool isSetup, isImaging;
        readonly PlanSetup plan;
        readonly Node description;

        internal Beam(PlanSetup plan, Node description) : base(plan.owner, description["name"].Text)
        {
            this.plan = plan; this.description = description;
            direction = (GantryDirection)Array.IndexOf(new[] { "NONE", "CW", "CC" }, description["rotation"].Text);
            isSetup = description["setup"].Flag;
            isImaging = description["imaging"].Flag;
        }

        internal static Beam SetupField(PlanSetup plan, Node[] others)
        {
            const string Point = "{'gantry': 270, 'couch': 0, 'collimator': 0, 'weight': 0}";
            Node setup = Node.Parse(
                "{'name': 'kV setup', 'number': 99, 'setup': true, 'rotation': 'NONE',"
                + "'machine': 'Linac1', 'energy': '6',"
                + "'distance': 1000, 'isocenter': [0, 0, 0], 'points': [" + Point + "," + Point + "]}");
            if (others.Length > 0)
                foreach (string key in new[] { "machine", "isocenter" }) setup.Fields[key] = others[0][key].Value;
            return new Beam(plan, setup);
        }

        Node this[string key] { get { return Read(description)[key]; } }
        bool HasMlc { get { return Read(plan) is ExternalPlanSetup && !isSetup; } }
        bool IsArc { get { return Read(direction) != GantryDirection.None; } }

        public new string Id
        {
            get { return Read(id); }
            set { plan.EditPlan(() => { Site.CheckId(value, 16, plan.beams.Where(b => b != this)); id = value; }); }
        }

        public int BeamNumber { get { return (int)this["number"].Number; } }
        public bool IsSetupField { get { return Read(isSetup); } }
#if FROM_16_1
        public bool IsImagingTreatmentField { get { return Read(isImaging); } }
#endif
        public GantryDirection GantryDirection { get { return Read(direction); } }
        public MLC MLC { get { return HasMlc ? new MLC(owner) : null; } }
        public Technique Technique { get { return new Technique(owner, IsArc ? "ARC" : "STATIC"); } }
        public string EnergyModeDisplayName { get { return this["energy"].Text + "X"; } }
        public ExternalBeamTreatmentUnit TreatmentUnit
        {
            get { return new ExternalBeamTreatmentUnit(owner, Read(description)); }
        }
        public IEnumerable<BeamCalculationLog> CalculationLogs
        {
            get { return Each(new[] { new BeamCalculationLog() }); }
        }

        public MetersetValue Meterset
        {
            get { return new MetersetValue(this["meterset"].Number > 0 ? this["meterset"].Number : double.NaN); }
        }

        public VVector IsocenterPosition
        {
            get
            {
                double[] mm = this["isocenter"].Numbers;
                return new VVector(mm[0], mm[1], mm[2]);
            }
        }

        public ControlPointCollection ControlPoints
        {
            get
            {
                var points = this["points"].Items.Where(point => plan is ExternalPlanSetup);
                if (this == plan.beams[1] && plan.hasLeafMotions && !plan.isConformal) points = AroundSectors(points.ToArray());
                return new ControlPointCollection(
                    owner, points.Select((p, n) => new ControlPoint(owner, p, n, HasMlc)));
            }
        }

        /// <summary>An optimized arc gives no monitor units in its avoidance sectors.</summary>
        Node[] AroundSectors(Node[] points)
        {
            double[] angles = plan.description["avoidance_sectors"].Items.SelectMany(sector => sector.Numbers).ToArray();
            if (angles.Length == 0) return points;
            return new[] { points[0]["gantry"].Number }.Concat(angles).Concat(new[] { points.Last()["gantry"].Number })
                .Select((angle, n) =>
                {
                    var point = new Dictionary<string, object>(points[0].Fields);
                    point["gantry"] = angle; point["weight"] = (n + 1) / 2;
                    return new Node(point);
                }).ToArray();
        }

        public double ArcLength
        {
            get
            {
                Node[] points = this["points"].Items;
                double turn = points.Last()["gantry"].Number - points[0]["gantry"].Number;
                return IsArc ? ((direction == GantryDirection.Clockwise ? turn : -turn) + 360) % 360 : 0;
            }
        }

        public MLCPlanType MLCPlanType
        {
            get
            {
                if (!HasMlc) return MLCPlanType.NotDefined;
                if (!plan.hasLeafMotions || plan.isConformal || isImaging)
                    return IsArc ? MLCPlanType.ArcDynamic : MLCPlanType.Static;
                return IsArc ? MLCPlanType.VMAT : MLCPlanType.DoseDynamic;
            }
        }

        public VVector GetSourceLocation(double gantryAngle)
        {
            Enter();
            double gantry = gantryAngle * Math.PI / 180;
            double couch = this["points"].Items[0]["couch"].Number * Math.PI / 180;
            int[] sign = plan.set.image.grid.Sign;
            var toward = new VVector(
                sign[0] * Math.Sin(gantry) * Math.Cos(couch), sign[1] * -Math.Cos(gantry),
                sign[2] * -Math.Sin(gantry) * Math.Sin(couch));
            return IsocenterPosition + toward * this["distance"].Number;
        }
    }

    public class ControlPointCollection : SerializableObject, IEnumerable<ControlPoint>
    {
        readonly List<ControlPoint> points;
        internal ControlPointCollection(Patient patient, IEnumerable<ControlPoint> all) : base(patient)
        {
            points = all.ToList();
        }
        public int Count { get { return Read(points).Count; } }
        public ControlPoint this[int index] { get { return Read(points)[index]; } }
        public IEnumerator<ControlPoint> GetEnumerator() { return Read(points).GetEnumerator(); }
        IEnumerator IEnumerable.GetEnumerator() { return GetEnumerator(); }
    }

    public class ControlPoint : SerializableObject
    {
        readonly Node point;
        readonly int index;
        readonly bool hasMlc;

        internal ControlPoint(Patient patient, Node point, int index, bool hasMlc) : base(patient)
        {
            this.point = point; this.index = index; this.hasMlc = hasMlc;
        }

        public int Index { get { return Read(index); } }
        public double GantryAngle { get { return Read(point)["gantry"].Number; } }
        public double CollimatorAngle { get { return Read(point)["collimator"].Number; } }
        public double PatientSupportAngle { get { return Read(point)["couch"].Number; } }
        public double MetersetWeight { get { return Read(point)["weight"].Number; } }
        public VRect<double> JawPositions { get { return Read(new VRect<double>(-50, -50, 50, 50)); } }
        public float[,] LeafPositions { get { return Read(hasMlc) ? new float[2, 60] : new float[0, 0]; } }
    }

    public class MLC : ApiDataObject
    {
        internal MLC(Patient patient) : base(patient, Beam.MlcId) { }
    }

    public class Technique : ApiDataObject
    {
        internal Technique(Patient patient, string id) : base(patient, id) { }
    }

    public class ExternalBeamTreatmentUnit : ApiDataObject
    {
        readonly Node beam;
        internal ExternalBeamTreatmentUnit(Patient patient, Node beam) : base(patient, beam["machine"].Text)
        {
            this.beam = beam;
        }
        public double SourceAxisDistance { get { return Read(beam)["distance"].Number; } }
    }

    public class BeamCalculationLog
    {
        internal BeamCalculationLog() { }
        public string Category { get { return "Dose"; } }
        public IEnumerable<string> MessageLines { get { yield return "Information: Service: AAA_15606"; } }
    }
}
