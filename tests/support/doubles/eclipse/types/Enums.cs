[assembly: System.Reflection.AssemblyVersion("1.0.300.11")]

namespace VMS.TPS.Common.Model.Types
{
    public enum DoseValuePresentation { Relative, Absolute }
    public enum VolumePresentation { Relative, AbsoluteCm3 }
    public enum OptimizationObjectiveOperator { Upper, Lower, Exact, None = 99 }
    public enum PlanType { ExternalBeam, ExternalBeam_IRREG, ExternalBeam_Proton, Brachy }
    public enum GantryDirection { None, Clockwise, CounterClockwise }
    public enum MLCPlanType { Static, DoseDynamic, ArcDynamic, VMAT, ProtonLayerStacking, NotDefined = 999 }
    public enum OptimizationIntermediateDoseOption { NoIntermediateDose, UseIntermediateDose }
    public enum OptimizationConvergenceOption { NoEarlyTermination, TerminateIfConverged }
    public enum RTPrescriptionTargetType { Volume, Depth, Isocenter, IsodoseLine, Undefined = 99 }
    public enum StructureMarginGeometry { Outer, Inner }

    public enum PlanSetupApprovalStatus
    {
        Rejected, UnApproved, Reviewed, PlanningApproved, TreatmentApproved, CompletedEarly, Completed, Retired,
        UnPlannedTreatment, ExternallyApproved, Unknown = 999
    }

    public enum PatientOrientation
    {
        NoOrientation, HeadFirstSupine, HeadFirstProne, HeadFirstDecubitusRight, HeadFirstDecubitusLeft,
        FeetFirstSupine, FeetFirstProne, FeetFirstDecubitusRight, FeetFirstDecubitusLeft, Sitting
    }

    public enum OptimizationOption
    {
        RestartOptimization, ContinueOptimization, ContinueOptimizationWithPlanDoseAsIntermediateDose
    }

    public enum RTPrescriptionConstraintType
    {
        MinimumDose, MaximumDose, MinimumDvhDose, MaximumDvhDose, MaximumMeanDose, FreeText
    }

    public enum CalculationType
    {
        PhotonVolumeDose, PhotonIMRTOptimization, PhotonVMATOptimization, PhotonLeafMotions, DVHEstimation
    }
}
