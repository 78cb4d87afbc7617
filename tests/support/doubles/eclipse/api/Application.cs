// The ways into the API: a plug-in's context, a standalone program, and a custom executable.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;

namespace VMS.TPS.Common.Model.API
{
    [AttributeUsage(AttributeTargets.Assembly)]
    public sealed class ESAPIScriptAttribute : Attribute
    {
        public bool IsWriteable { get; set; }
    }

    /// <summary>Its name is also that of a plug-in's own class.</summary>
    public abstract class Script { }

    public class User
    {
        internal User() { }
        public string Id { get { return @"clinic\planner"; } }
        public string Name { get { return "Pat Planner"; } }
    }

    public sealed class ScriptContext
    {
        readonly PlanSetup opened, plan;
        readonly PlanSum sum;

        internal ScriptContext(PlanSetup opened)
        {
            this.opened = opened;
            if (opened != null && opened.description["plan_sum"].Text == "open") sum = opened.course.sums[0];
            else plan = opened;
        }

        static T Read<T>(T value) { Site.CheckThread(); return value; }
        static IEnumerable<T> Some<T>(params T[] items) { return Read(items).Where(item => item != null); }

        public Patient Patient { get { return Read(Site.Open); } }
        public Course Course { get { return Read(opened) == null ? null : opened.course; } }
        public StructureSet StructureSet { get { return Read(opened) == null ? null : opened.set; } }
        public Image Image { get { return Read(opened) == null ? null : opened.set.image; } }
        public PlanSetup PlanSetup { get { return Read(plan); } }
        public ExternalPlanSetup ExternalPlanSetup { get { return Read(plan) as ExternalPlanSetup; } }
        public IEnumerable<PlanSetup> PlansInScope { get { return sum == null ? Some(plan) : sum.PlanSetups; } }
        public IEnumerable<PlanSum> PlanSumsInScope { get { return Some(new[] { sum }); } }
        public User CurrentUser { get { return Read(new User()); } }
#if FROM_18_0
        public string VersionInfo { get { return Read("18.0.1"); } }
#elif FROM_16_1
        public string VersionInfo { get { return Read("16.1.0"); } }
#else
        public string VersionInfo { get { return Read("15.6.05"); } }
#endif
        public string ApplicationName { get { return Read("External Beam Planning"); } }
    }

    public class PatientSummary
    {
        internal readonly string id;
        readonly string lastName;
        internal PatientSummary(string id, string lastName) { this.id = id; this.lastName = lastName; }
        public string Id { get { Site.CheckThread(); return id; } }
        public string LastName { get { Site.CheckThread(); return lastName; } }
        public string FirstName { get { Site.CheckThread(); return ""; } }
    }

    public class Application : IDisposable
    {
        bool disposed;
        Action revert;

        internal Application() { Site.Load(Environment.GetEnvironmentVariable("ESAPI_DOUBLE_SCENARIO")); }

        public static Application CreateApplication()
        {
            var application = new Application();
            Site.MayWrite = Site.IsWriteable(Assembly.GetEntryAssembly());
            return application;
        }

        void Check()
        {
            Site.CheckThread();
            if (disposed) throw new ObjectDisposedException("Application");
        }

        public User CurrentUser { get { Check(); return new User(); } }

        public IEnumerable<PatientSummary> PatientSummaries
        {
            get
            {
                Check();
                var sets = Site.Scenario["sets"];
                return Site.Scenario["plans"].Items.GroupBy(plan => plan["patient"].Text)
                    .Select(plans => new PatientSummary(plans.Key, sets[plans.First()["set"].Text]["last_name"].Text));
            }
        }

        public Patient OpenPatient(PatientSummary patientSummary) { return OpenPatientById(patientSummary.id); }

        public Patient OpenPatientById(string id)
        {
            Check();
            Site.Require(Site.Open == null, "Only one patient can be open at a time");
            Patient patient = Site.Find(id);
            if (patient == null) return null;
            Site.Require(!patient.locked, "The patient is locked by another user");
            revert = patient.Remember();
            return Site.Open = patient;
        }

        public void ClosePatient()
        {
            Check();
            if (Site.Open != null) revert();
            Site.Open = null;
            Site.Modifying = false;
        }

        public void SaveModifications()
        {
            Check();
            Site.Require(Site.Modifying, "There are no modifications to save before Patient.BeginModifications()");
            Site.Open.modified = false;
            revert = Site.Open.Remember();
            Site.Saves++;
        }

        public void Dispose()
        {
            if (!disposed) ClosePatient();
            disposed = true;
        }
    }

    public static class CustomScriptExecutable
    {
        public static Application CreateApplication(string scriptName)
        {
            Site.Require(!string.IsNullOrEmpty(scriptName), "The script needs a name");
            var application = new Application();
            Site.MayWrite = !Site.Scenario["clinical"].Flag;
            return application;
        }
    }
}
