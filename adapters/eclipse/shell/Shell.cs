// Answers the engine's requests. It takes no clinical decision, and nothing here saves the patient.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using VMS.TPS.Common.Model.API;

namespace Priorplan
{
    public class Shell
    {
        readonly ScriptContext context;
        readonly Application application;
        readonly bool mayWrite;
        readonly List<string> changes = new List<string>();
        Patient opened;
        PlanSetup openedPlan;

        // From the button, on the plan that is open.
        public Shell(ScriptContext context)
        {
            this.context = context;
            mayWrite = VMS.TPS.Script.IsWriteable;
        }

        // Through pythonnet, on the plans that are asked for.
        public Shell(Application application, bool mayWrite)
        {
            this.application = application;
            this.mayWrite = mayWrite && VMS.TPS.Script.IsWriteable;
        }

        public bool HasEnded { get; private set; }

        public string Written
        {
            get
            {
                if (changes.Count == 0) return "Nothing was written.";
                return "Before that: " + string.Join("; ", changes) + ". Click again to see the plan's state, or to undo.";
            }
        }

        public byte[] Exchange(byte[] frame)
        {
            return Answer(Frames.Receive(new MemoryStream(frame)));
        }

        public byte[] Answer(string json)
        {
            Request asked = null;
            try
            {
                asked = Frames.Json.Deserialize<Request>(json);
                var array = new MemoryStream();
                object reply = Reply(asked, new BinaryWriter(array));
                return Frames.Encode(reply, array.ToArray());
            }
            catch (Exception error)
            {
                string cause = error.Message.Trim().Split('\n')[0].TrimEnd('.', '\r');
                string failed = "Eclipse failed at '" + (asked == null ? "" : asked.request) + "': " + cause + ".";
                return Frames.Encode(new { refused = error is Refusal ? error.Message : failed }, new byte[0]);
            }
        }

        object Reply(Request asked, BinaryWriter array)
        {
            switch (asked.request)
            {
                case "hello":
                    User user = context == null ? application.CurrentUser : context.CurrentUser;
                    return new { system = "Eclipse", version = context == null ? "" : context.VersionInfo, user = user.Id };
                case "plan": return Plan().Describe();
                case "structures": return Plan().Structures(array);
                case "dose": return Plan().Dose(asked.plan, array);
                case "other_plans": return new { keys = Plan().Others().Select(OpenPlan.KeyOf).ToArray() };
                case "measure": return Plan().Measure(asked.structure, asked.percent);
                case "objectives": return new Objectives(Plan()).Describe(Locked(Plan()));
                case "goodbye": HasEnded = true; break;
                case "open": Open(asked); break;
                case "write": case "optimize": Change(asked); break;
                default: throw NotAllowed(asked);
            }
            return new { };
        }

        static Refusal NotAllowed(Request asked)
        {
            return new Refusal("The request '" + asked.request + "' is not allowed here.");
        }

        string Locked(OpenPlan plan)
        {
            return plan.Locked ?? (mayWrite ? null : "This is the read-only script, which can only predict and check.");
        }

        OpenPlan Plan()
        {
            if (context == null && openedPlan != null) return new OpenPlan(opened, openedPlan);
            if (context != null && context.PlanSetup != null) return new OpenPlan(context.Patient, context.PlanSetup);
            if (context != null && context.PlanSumsInScope != null && context.PlanSumsInScope.Any())
                throw new Refusal("A plan sum has no objectives or prescription of its own. Open a single plan.");
            throw new Refusal("Open a patient and a plan, and click again.");
        }

        void Open(Request asked)
        {
            if (application == null) throw NotAllowed(asked);
            if (opened != null) application.ClosePatient();
            opened = null;
            openedPlan = null;
            opened = application.OpenPatientById(asked.patient);
            if (opened == null) throw new Refusal("0 patients have this ID.");
            var plans = opened.Courses.Where(course => asked.course == "" || course.Id == asked.course)
                .SelectMany(course => course.PlanSetups).Where(plan => plan.Id == asked.plan).ToList();
            if (plans.Count != 1)
                throw new Refusal("The patient has " + plans.Count + " plans of this name" + (asked.course == "" ? "." : " in this course."));
            openedPlan = plans[0];
        }

        void Change(Request asked)
        {
            if (!mayWrite) throw NotAllowed(asked);
            OpenPlan plan = Plan();
            var objectives = new Objectives(plan);
            string refusal = plan.Locked ?? plan.Course.Unsupported;
            if (refusal != null) throw new Refusal(refusal);
            if (asked.revision != objectives.Revision)
                throw new Refusal("The patient, the plan or its objectives have changed since they were read.");
            var edit = asked.request == "write" ? new Edit(plan, objectives, asked) : null;
#if !READ_ONLY
            plan.Patient.BeginModifications();
#endif
            changes.Add((edit == null ? "an optimization" : "a change of objectives") + " failed half way");
            if (edit == null) plan.Optimize(asked.arcs); else edit.Write();
            changes[changes.Count - 1] = edit == null ? "the plan was optimized" : edit.Summary;
        }
    }
}
