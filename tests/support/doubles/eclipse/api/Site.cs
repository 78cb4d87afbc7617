// The state behind the API. All of it is internal, and so out of a script's reach.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Web.Script.Serialization;
using VMS.TPS.Common.Model.Types;

[assembly: AssemblyVersion("1.0.300.11")]
[assembly: InternalsVisibleTo("EclipseHost")]

namespace VMS.TPS.Common.Model.API
{
    /// <summary>A piece of parsed JSON; a missing key gives a null one.</summary>
    sealed class Node
    {
        internal readonly object Value;
        internal Node(object value) { Value = value; }

        internal static Node Parse(string text)
        {
            return new Node(new JavaScriptSerializer { MaxJsonLength = int.MaxValue }.DeserializeObject(text));
        }

        internal Dictionary<string, object> Fields { get { return (Dictionary<string, object>)Value; } }
        internal Node this[string key] { get { return new Node(Fields.ContainsKey(key) ? Fields[key] : null); } }
        internal bool IsNull { get { return Value == null; } }
        internal bool Flag { get { return true.Equals(Value); } }
        internal string Text { get { return (string)Value; } }
        internal double Number { get { return Convert.ToDouble(Value, CultureInfo.InvariantCulture); } }
        internal int? Count { get { return IsNull ? (int?)null : (int)Number; } }
        internal Node[] Items { get { return Array.ConvertAll((object[])Value, item => new Node(item)); } }
        internal double[] Numbers { get { return Array.ConvertAll(Items, item => item.Number); } }
    }

    static class Site
    {
        internal static readonly object Gate = new object();
        internal static readonly Dictionary<string, int[]> Failures = new Dictionary<string, int[]>();
        internal static readonly Dictionary<string, double> Delays = new Dictionary<string, double>();
        static readonly Dictionary<string, Patient> patients = new Dictionary<string, Patient>();
        internal static Node Scenario;
        internal static string Folder, Crashed;
        internal static DoseValue.DoseUnit Unit;
        internal static Patient Open;
        internal static bool MayWrite, Modifying;
        internal static int ThreadId, Saves, Edits, Optimizations;
        internal static double DoseFactor = 1, MarginError;

        internal static double UnitsPerGray { get { return Unit == DoseValue.DoseUnit.cGy ? 100 : 1; } }

        internal static void Load(string folder)
        {
            if (Scenario != null) throw new TpsNetInitializationException();
            Require(!string.IsNullOrEmpty(folder), "ESAPI_DOUBLE_SCENARIO names no database");
            Folder = folder;
            Scenario = Node.Parse(File.ReadAllText(Path.Combine(folder, "scenario.json")));
            Unit = Scenario["dose_unit"].Text == "cGy" ? DoseValue.DoseUnit.cGy : DoseValue.DoseUnit.Gy;
            ThreadId = Thread.CurrentThread.ManagedThreadId;
        }

        internal static Patient Find(string id)
        {
            if (!patients.ContainsKey(id))
            {
                var plans = Scenario["plans"].Items.Where(plan => plan["patient"].Text == id).ToArray();
                patients[id] = plans.Length == 0 ? null : new Patient(id, plans);
            }
            return patients[id];
        }

        internal static T[] ReadArray<T>(string file, int itemSize)
        {
            byte[] bytes = File.ReadAllBytes(Path.Combine(Folder, file));
            var values = new T[bytes.Length / itemSize];
            Buffer.BlockCopy(bytes, 0, values, 0, bytes.Length);
            return values;
        }

        internal static bool IsWriteable(Assembly script)
        {
            var mark = script == null ? null : script.GetCustomAttribute<ESAPIScriptAttribute>();
            return mark != null && mark.IsWriteable && script.GetName().Version != new Version(0, 0, 0, 0);
        }

        internal static void Require(bool condition, string message)
        {
            if (!condition) throw new ApplicationException(message);
        }

        internal static void InRange(double value, double low, double high, string name)
        {
            Require(value >= low && value <= high, name + " is out of range: " + value);
        }

        internal static void CheckThread()
        {
            if (Thread.CurrentThread.ManagedThreadId != ThreadId)
                throw new InvalidOperationException("The API may be used only on the thread that started it");
        }

        internal static void Check(Patient patient)
        {
            CheckThread();
            if (patient == Open) return;
            Crashed = "An object of a closed patient was used";
            throw new AccessViolationException(Crashed);
        }

        /// <summary>Whether a test has ordered this call to fail, after any delay that it has ordered.</summary>
        internal static bool Fails(string call)
        {
            double seconds;
            lock (Gate) Delays.TryGetValue(call, out seconds);
            if (seconds > 0) Thread.Sleep(TimeSpan.FromSeconds(seconds));
            lock (Gate)
            {
                int[] afterAndTimes;
                if (!Failures.TryGetValue(call, out afterAndTimes) || afterAndTimes[1] == 0) return false;
                bool now = afterAndTimes[0] == 0;
                afterAndTimes[now ? 1 : 0]--;
                return now;
            }
        }

        internal static void Enter([CallerMemberName] string call = "")
        {
            CheckThread();
            if (Fails(call)) throw new ApplicationException(call + " failed");
        }

        internal static DoseValue Absolute(double gray) { return new DoseValue(gray * UnitsPerGray, Unit); }

        internal static double Gray(DoseValue dose)
        {
            Require(dose.Unit == Unit, "The dose must be given in " + Unit + ", not " + dose.Unit);
            InRange(dose.Dose, 0, double.MaxValue, "The dose");
            return dose.Dose / UnitsPerGray;
        }

        internal static void CheckId(string id, int longest, IEnumerable<ApiDataObject> others)
        {
            Require(IsFreeId(id, longest, others), "The Id '" + id + "' is empty, too long or already in use");
        }

        internal static bool IsFreeId(string id, int longest, IEnumerable<ApiDataObject> others)
        {
            return !string.IsNullOrWhiteSpace(id) && id.Length <= longest && !id.Contains("\\")
                && !others.Any(other => string.Equals(other.id, id, StringComparison.OrdinalIgnoreCase));
        }

        internal static string NewId(string stem, IEnumerable<ApiDataObject> others)
        {
            return Enumerable.Range(1, 999).Select(n => stem + n).First(id => IsFreeId(id, 16, others));
        }
    }

    public abstract class SerializableObject
    {
        internal Patient owner;
        internal bool removed;
        internal SerializableObject(Patient owner) { this.owner = owner; }

        internal T Read<T>(T value)
        {
            Site.Check(owner);
            Site.Require(!removed, "The object has been removed");
            return value;
        }

        /// <summary>Neither a list nor a copy, so that removing an item inside a foreach fails.</summary>
        internal IEnumerable<T> Each<T>(IEnumerable<T> items) { return Read(items).Select(item => Read(item)); }

        internal void Enter([CallerMemberName] string call = "") { Site.Enter(Read(call)); }

        internal void Edit(Action change, [CallerMemberName] string call = "")
        {
            Enter(call);
            Modify(change);
        }

        internal void Modify(Action change)
        {
            lock (Site.Gate)
            {
                Site.Require(Site.Modifying, "Modifications are not allowed before Patient.BeginModifications()");
                change();
                Site.Edits++;
                owner.modified = true;
            }
        }
    }

    public abstract class ApiDataObject : SerializableObject
    {
        internal string id;
        internal ApiDataObject(Patient owner, string id) : base(owner) { this.id = id; }
        public string Id { get { return Read(id); } }
        public string Name { get { return Read(""); } }
        public string Comment { get { return Read(""); } }
        public string HistoryUserName { get { return Read("planner"); } }
        public DateTime HistoryDateTime { get { return Read(new DateTime(2025, 3, 4, 9, 30, 0)); } }
    }

    sealed class TpsNetInitializationException : ApplicationException
    {
        internal TpsNetInitializationException() : base("A process may create only one Application") { }
    }
}
