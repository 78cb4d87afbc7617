// Members that not every version of Eclipse has. They are reached by name, so that one source compiles against all.
using System.Reflection;

namespace Priorplan
{
    public static class Newer
    {
        public static bool Has(object owner, string property) { return owner.GetType().GetProperty(property) != null; }

        // Null in a version without it.
        public static object Get(object owner, string property)
        {
            PropertyInfo found = owner.GetType().GetProperty(property);
            return found == null ? null : found.GetValue(owner, null);
        }

        public static bool Is(object owner, string property) { return true.Equals(Get(owner, property)); }
    }
}
