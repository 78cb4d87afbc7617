// The button. It starts the engine, and serves its requests on Eclipse's own thread until it ends.
using System;
using System.Diagnostics;
using System.IO;
using System.Linq;
using Priorplan;
using VMS.TPS.Common.Model.API;

[assembly: ESAPIScript(IsWriteable = VMS.TPS.Script.IsWriteable)]

namespace VMS.TPS
{
    public class Script
    {
#if READ_ONLY
        public const bool IsWriteable = false;
#else
        public const bool IsWriteable = true;
#endif
        static readonly string[] Foreign = { "PYTHON", "QT_", "QML", "CONDA", "VIRTUAL_ENV" };

        public void Execute(ScriptContext context)
        {
            var shell = new Shell(context);
            using (var engine = StartEngine())
            using (var waiting = new ModalWait())
            {
                var log = engine.StandardError.ReadToEndAsync();
                Stream requests = engine.StandardOutput.BaseStream, replies = engine.StandardInput.BaseStream;
                try
                {
                    while (!shell.HasEnded)
                        Frames.Send(replies, shell.Answer(waiting.For(() => Frames.Receive(requests))));
                }
                catch (BrokenLink error)
                {
                    // An engine that lives on shows the cause in its window, and can reach the plan no more.
                    Part(requests, replies, Frames.Encode(new { broken = error.Message }, new byte[0]));
                    string said = log.Wait(1000) ? log.Result : "";
                    throw new ApplicationException("The link to priorplan failed: " + error.Message + ". "
                        + shell.Written + "\n" + said.Substring(Math.Max(0, said.Length - 800)));
                }
                Part(requests, replies, new byte[0]);
            }
        }

        static Process StartEngine()
        {
            var start = new ProcessStartInfo(Site.Python, "-I -m priorplan.plugin.button plan")
            {
                UseShellExecute = false,
                CreateNoWindow = true,
                RedirectStandardInput = true,
                RedirectStandardOutput = true,
                RedirectStandardError = true,
            };
            foreach (string name in start.EnvironmentVariables.Keys.Cast<string>().ToList())
                if (Foreign.Any(each => name.StartsWith(each, StringComparison.OrdinalIgnoreCase)))
                    start.EnvironmentVariables.Remove(name);
            start.EnvironmentVariables["PRIORPLAN_SITE"] = Site.Folder;
            try { return Process.Start(start); }
            catch (System.ComponentModel.Win32Exception error)
            {
                throw new ApplicationException(
                    "priorplan's engine cannot be started from " + Site.Python + ": " + error.Message);
            }
        }

        static void Part(Stream requests, Stream replies, byte[] lastWords)
        {
            requests.Dispose();
            try { using (replies) Frames.Send(replies, lastWords); }
            catch (BrokenLink) { }
            catch (IOException) { }
        }
    }
}
