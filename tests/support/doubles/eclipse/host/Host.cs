// The Eclipse process: plug-ins run on the main thread while another thread answers the test.
using System;
using System.Collections.Concurrent;
using System.Globalization;
using System.IO;
using System.Reflection;
using System.Threading;
using System.Web.Script.Serialization;
using VMS.TPS.Common.Model.API;
using VMS.TPS.Common.Model.Types;
using Table = System.Collections.Generic.Dictionary<string, object>;

static class Host
{
    static readonly BlockingCollection<string> clicks = new BlockingCollection<string>();
    static readonly ManualResetEvent idle = new ManualResetEvent(true);
    static Planner planner;
    static volatile string exception;

    /// <summary>Takes the scenario's folder and a culture. Requests and replies use the standard pipes.</summary>
    [STAThread]
    static void Main(string[] arguments)
    {
        Console.SetOut(Console.Error);
        var culture = new CultureInfo(arguments[1]);
        CultureInfo.DefaultThreadCurrentCulture = CultureInfo.DefaultThreadCurrentUICulture = culture;
        Thread.CurrentThread.CurrentCulture = Thread.CurrentThread.CurrentUICulture = culture;
        Site.Load(arguments[0]);
        planner = new Planner();
        new Thread(Serve).Start();
        foreach (string path in clicks.GetConsumingEnumerable())
        {
            try
            {
                Run(Assembly.LoadFrom(path));
            }
            catch (Exception error)
            {
                Exception cause = error is TargetInvocationException ? error.InnerException : error;
                Console.Error.WriteLine(cause);
                exception = cause.GetType().Name + ": " + cause.Message;
            }
            idle.Set();
        }
    }

    static void Run(Assembly plugin)
    {
        PlanSetup opened = Site.Scenario["nobody_open"].Flag ? null : planner.Plan;
        Site.Open = opened == null ? null : opened.owner;
        Site.MayWrite = Site.IsWriteable(plugin);
        Site.Modifying = false;
        if (opened != null)
            foreach (PlanSetup plan in opened.owner.AllPlans) plan.presentation = DoseValuePresentation.Relative;
        Type script = plugin.GetType("VMS.TPS.Script", true);
        MethodInfo execute = script.GetMethod("Execute", new[] { typeof(ScriptContext) });
        if (execute == null) throw new MissingMethodException("VMS.TPS.Script", "Execute");
        execute.Invoke(Activator.CreateInstance(script), new object[] { new ScriptContext(opened) });
    }

    static void Serve()
    {
        Thread.CurrentThread.CurrentCulture = CultureInfo.InvariantCulture;
        var requests = new StreamReader(Console.OpenStandardInput());
        var replies = new StreamWriter(Console.OpenStandardOutput());
        var json = new JavaScriptSerializer();
        for (string line; (line = requests.ReadLine()) != null; replies.Flush())
        {
            try
            {
                replies.WriteLine(json.Serialize(new Table { { "result", Answer(Node.Parse(line)) } }));
            }
            catch (Exception error)
            {
                replies.WriteLine(json.Serialize(new Table { { "error", error.ToString() } }));
            }
        }
        Environment.Exit(0);
    }

    static Table Answer(Node request)
    {
        switch (request["request"].Text)
        {
            case "wait":
                bool done = idle.WaitOne(TimeSpan.FromSeconds(request["seconds"].Number));
                return new Table { { "done", done }, { "exception", exception } };
            case "state":
                lock (Site.Gate) return planner.State(request["plan"]);
            case "do":
                lock (Site.Gate) planner.Do(request["what"].Text, request["arguments"]);
                return null;
            default:
                Site.Require(idle.WaitOne(0), "A script is already running");
                foreach (var pair in request["env"].Fields)
                    Environment.SetEnvironmentVariable(pair.Key, (string)pair.Value);
                exception = null;
                idle.Reset();
                clicks.Add(request["path"].Text);
                return null;
        }
    }
}
