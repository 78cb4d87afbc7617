namespace VMS.TPS.Common.Model.Types
{
    public class OptimizationOptionsVMAT
    {
        internal readonly string mlc;
        internal readonly OptimizationOption start;
        internal readonly bool intermediate;
        public OptimizationOptionsVMAT(OptimizationOption startOption, string mlcId)
        {
            start = startOption; mlc = mlcId;
        }
        public OptimizationOptionsVMAT(OptimizationIntermediateDoseOption intermediateDoseOption, string mlcId)
        {
            mlc = mlcId;
            intermediate = intermediateDoseOption == OptimizationIntermediateDoseOption.UseIntermediateDose;
        }
        public OptimizationOptionsVMAT(int numberOfCycles, string mlcId) { mlc = mlcId; }
    }

    public class OptimizationOptionsIMRT
    {
        internal readonly string mlc;
        internal readonly OptimizationOption start;
        internal readonly int iterations;
        internal readonly bool intermediate;
        public OptimizationOptionsIMRT(
            int maxIterations, OptimizationOption initialState, OptimizationConvergenceOption convergenceOption,
            string mlcId)
        {
            iterations = maxIterations; start = initialState; mlc = mlcId;
        }
        public OptimizationOptionsIMRT(
            int maxIterations, OptimizationOption initialState, OptimizationConvergenceOption convergenceOption,
            OptimizationIntermediateDoseOption intermediateDoseOption, string mlcId)
            : this(maxIterations, initialState, convergenceOption, mlcId)
        {
            intermediate = intermediateDoseOption == OptimizationIntermediateDoseOption.UseIntermediateDose;
        }
    }
}
