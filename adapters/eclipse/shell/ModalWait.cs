// Waits as a modal dialog does: Eclipse goes on drawing its windows, but takes no input until this is disposed of.
using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using System.Threading.Tasks;
using System.Windows.Threading;

namespace Priorplan
{
    public sealed class ModalWait : IDisposable
    {
        delegate bool Visit(IntPtr window, IntPtr unused);

        [DllImport("kernel32.dll")] static extern uint GetCurrentThreadId();
        [DllImport("user32.dll")] static extern bool EnumThreadWindows(uint thread, Visit visit, IntPtr unused);
        [DllImport("user32.dll")] static extern bool IsWindowVisible(IntPtr window);
        [DllImport("user32.dll")] static extern bool EnableWindow(IntPtr window, bool enable);  // true if it was disabled

        readonly List<IntPtr> disabled = new List<IntPtr>();

        // Otherwise the planner could close the patient under the script.
        public ModalWait()
        {
            if (Environment.OSVersion.Platform != PlatformID.Win32NT) return;
            EnumThreadWindows(GetCurrentThreadId(), (window, unused) =>
            {
                if (IsWindowVisible(window) && !EnableWindow(window, false)) disabled.Add(window);
                return true;
            }, IntPtr.Zero);
        }

        // Runs the work on another thread, and pumps this one's messages meanwhile.
        public string For(Func<string> work)
        {
            Dispatcher dispatcher = Dispatcher.CurrentDispatcher;
            var frame = new DispatcherFrame();
            Task<string> task = Task.Run(work);
            task.ContinueWith(done => dispatcher.BeginInvoke(DispatcherPriority.Normal, new Action(() => frame.Continue = false)));
            Dispatcher.PushFrame(frame);
            return task.GetAwaiter().GetResult();
        }

        public void Dispose()
        {
            foreach (IntPtr window in disabled) EnableWindow(window, true);
        }
    }
}
