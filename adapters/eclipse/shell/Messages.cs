// What the engine may ask, in mm and Gy. The fields are named as in the JSON.
using System;
using System.Collections.Generic;

namespace Priorplan
{
    // Its text goes to the planner.
    public class Refusal : Exception
    {
        public Refusal(string text) : base(text) { }
    }

    public class Request
    {
        public string request, revision, patient, course, plan, structure;
        public bool arcs;
        public double[] percent;
        public Step[] make;
        public int[] remove;
        public object[] reweigh;
        public Native[] add;
        public string[] delete;
    }

    // Makes the structure `name` from `a`, or from `a` and `b`.
    public class Step
    {
        public string name, operation;
        public bool is_target;
        public Operand a, b;
    }

    // The union of these structures, expanded by `mm`.
    public class Operand
    {
        public string[] names;
        public double mm;
    }

    public class Native
    {
        public string structure = "", variant = "", kind, why_kept;
        public bool is_constraint;
        public Dictionary<string, double> values = new Dictionary<string, double>();
    }
}
