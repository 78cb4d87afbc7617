"""The doubles refuse what the planning systems refuse, and measure a ball correctly."""

import json
import os
import subprocess
import sys
import textwrap

import pytest
from doubles.ball import RADIUS_MM, ball_cc, write_ball
from doubles.scenario import write_scenario
from doubles.sites import API, TYPES, Eclipse, RayStation

# The cap beyond half the radius holds 5/32 of a ball.
CAP_SHARE, CAP_GY = 5 / 32, 50 + 0.5 * RADIUS_MM / 2

SCRIPT = """
import threading, numpy as np
from pytest import approx, raises
try:
    from connect import get_current
    new = False
except ImportError:
    from raystation import get_current
    new = True
plan, beam_set, model = get_current("Plan"), get_current("BeamSet"), get_current("Case").PatientModel
exam, po, dose = beam_set.GetPlanningExamination(), plan.PlanOptimizations[0], plan.TreatmentCourse.TotalDose
def margin(kind, cm):
    return {"Type": kind, **dict.fromkeys("Superior Inferior Anterior Posterior Right Left".split(), cm)}
def refused(text):
    return raises(Exception, match=text)
"""
PLUGIN = """
using System; using System.Linq;
using VMS.TPS.Common.Model.API; using VMS.TPS.Common.Model.Types;
using Side = VMS.TPS.Common.Model.Types.OptimizationObjectiveOperator;
[assembly: System.Reflection.AssemblyVersion("VERSION")] [assembly: ESAPIScript(IsWriteable = true)]
namespace VMS.TPS { public class Script {
    static void Check(bool condition, string what) { if (!condition) throw new Exception(what); }
    static void Near(double value, double wanted, double by) {
        Check(Math.Abs(value - wanted) <= by, value + " is not " + wanted); }
    static void Refused(string text, Action call) {
        try { call(); } catch (Exception error) { Check(error.ToString().Contains(text), error.Message); return; }
        throw new Exception("Not refused: " + text); }
    public void Execute(ScriptContext context) {
        var plan = context.ExternalPlanSetup; var set = plan.StructureSet; var setup = plan.OptimizationSetup;
        var ball = set.Structures.First();
        BODY
    } } }
"""


@pytest.fixture(scope="module")
def ball(tmp_path_factory):
    return write_ball(tmp_path_factory.mktemp("doubles") / "ball")


@pytest.fixture(scope="module")
def built(esapi):
    return esapi or pytest.skip("the Eclipse double needs Mono and its C# compiler, mcs")


@pytest.fixture
def script(tmp_path):
    def run(site, body):
        (tmp_path / "script.py").write_text(SCRIPT + textwrap.dedent(body))
        site.click(tmp_path / "script.py")
        return site.wait()

    return run


@pytest.fixture
def plugin(tmp_path, built):
    def run(site, body, version="1.0.0.0"):
        source = tmp_path / f"plugin{len(list(tmp_path.glob('*.cs')))}.cs"
        source.write_text(PLUGIN.replace("VERSION", version).replace("BODY", body))
        references = [f"-r:{built / name}" for name in (API, TYPES)]
        subprocess.run(["mcs", "-langversion:5", "-target:library", "-warn:0", *references, source], check=True)
        site.click(source.with_suffix(".dll"))
        return site.wait()

    return run


@pytest.mark.parametrize("version", ["11B", "2025"])
def test_raystation_refuses(tmp_path, ball, script, version):
    scenario = write_scenario(tmp_path, {"dicom": ball, "empty": ["Void"]}, {"dicom": ball, "patient": "ball2"})
    body = """
        with refused("keyword arguments only"): po.AddOptimizationFunction("MaxDose", "Ball")
        with refused("Unexpected keyword"): po.RunOptimization(scalingOfSoftMachineConstraints=None)
        with refused("Object has no member"): plan.name
        with refused("Expected a script object"): "Ball" in model.RegionsOfInterest
        with refused("already exists"): model.CreateRoi(Name="ball", Color="Red", Type="Control")
        with refused("no geometry"): model.StructureSets[0].RoiGeometries["Void"].GetRoiVolume()
        with refused("convert"): dose.GetDoseAtRelativeVolumes(RoiName="Ball", RelativeVolumes=[1.0, np.float64(0)])
        assert plan != get_current("Plan") and plan.Equals(get_current("Plan")) and po.Objective is None
        assert hasattr(po, "BackgroundDose") != new and dose.DoseValues.DoseData.ndim == (1 if new else 3)
        for kind in ("TargetEud", "DoseFallOff", "MaxDose"):
            po.AddOptimizationFunction(FunctionType=kind, RoiName="Ball")
        read = [getattr(f.DoseFunctionParameters, "FunctionType", None) for f in po.Objective.ConstituentFunctions]
        assert read == ["UniformEud", None, "MaxDose"]
        for function in po.Objective.ConstituentFunctions: function.DeleteFunction()
        po.RunOptimization()
        assert not getattr(dose.DoseValues, "IsAccurate" if new else "IsClinical")
        db, seen = get_current("PatientDB"), []
        other = db.QueryPatientInfo(Filter={"PatientID": "ball"})[1]
        with refused("must be saved"): db.LoadPatient(PatientInfo=other)
        def elsewhere():
            with refused("thread") as error: plan.Name
            seen.append(error.value.Message)
        thread = threading.Thread(target=elsewhere); thread.start(); thread.join()
        assert seen
    """
    with RayStation(scenario, version) as site:
        assert script(site, body) is None
        assert [objective["type"] for objective in site.state()["objectives"]] == ["DoseFallOff"]
        site.do("reload")
        assert site.state()["objectives"] == []
        site.do("fail", call="Save", after=1)
        assert "Save failed" in script(site, "for _ in 'ab': get_current('Patient').Save()")
        assert site.state()["saves"] == 1
        site.do("approve")
        assert "approved" in script(site, "po.AddOptimizationFunction(FunctionType='MaxDose', RoiName='Ball')")
        assert script(site, "model.RegionsOfInterest['Ball'].DeleteRoi()")
        assert site.state()["crashed"]


def test_raystation_measures_a_ball(tmp_path, ball, script):
    body = f"""
        for name, kind in (("Grown", "Expand"), ("Shrunk", "Contract")):
            roi = model.CreateRoi(Name=name, Color="Red", Type="Control")
            roi.CreateMarginGeometry(Examination=exam, SourceRoiName="Ball", MarginSettings=margin(kind, 0.5))
        assert dose.GetDoseGridRoi(RoiName="Grown").RoiVolumeDistribution is None
        dose.UpdateDoseGridStructures()
        assert dose.GetDoseStatistic(RoiName="Grown", DoseType="Average") == approx(5000, abs=5)
        at = dose.GetDoseAtRelativeVolumes(RoiName="Ball", RelativeVolumes=[0.5, {CAP_SHARE}])
        assert at == approx([5000, {CAP_GY * 100}], abs=15)
        share = beam_set.FractionDose.GetRelativeVolumeAtDoseValues(RoiName="Ball", DoseValues=[{CAP_GY * 4}])
        assert share == approx([{CAP_SHARE}], abs=0.005)
    """
    with RayStation(write_scenario(tmp_path, {"dicom": ball})) as site:
        assert script(site, body) is None
        check_volumes(site)


def check_volumes(site):
    volumes = {name: structure["volume_cc"] for name, structure in site.state()["structures"].items()}
    assert volumes["Ball"] == pytest.approx(ball_cc(RADIUS_MM), rel=0.01)
    assert volumes["Grown"] == pytest.approx(ball_cc(RADIUS_MM + 5), rel=0.03)
    assert volumes["Shrunk"] == pytest.approx(ball_cc(RADIUS_MM - 5), rel=0.04)


def test_eclipse_refuses(tmp_path, ball, built, plugin):
    line = {"structure": "Ball", "type": "line", "operator": "Upper", "dose": 1e-5, "volume": 0, "priority": 50}
    plan = {"dicom": ball, "high_resolution": ["Body"], "objectives": [line]}
    body = """
        Check((1.5).ToString() == "1,5" && plan.Beams.First().IsSetupField, "culture and setup field");
        Check(setup.Objectives.OfType<OptimizationLineObjective>().Single().CurveData.Length == 2, "line");
        Refused("BeginModifications", () => set.AddStructure("CONTROL", "Ring"));
        context.Patient.BeginModifications();
        Refused("cGy", () => setup.AddMeanDoseObjective(ball, new DoseValue(20, "Gy"), 50));
        Refused("priority", () => setup.AddMeanDoseObjective(ball, plan.TotalDose, 1001));
        Refused("volume", () => setup.AddPointObjective(ball, Side.Upper, plan.TotalDose, 101, 50));
        Refused("parameter a", () => setup.AddEUDObjective(ball, Side.Lower, plan.TotalDose, 2, 50));
        Refused("buffer", () => plan.Dose.GetVoxels(0, new int[plan.Dose.YSize, plan.Dose.XSize]));
        Refused("margin", () => ball.Margin(51));
        Refused("mixed", () => ball.And(set.Structures.Last()));
        Refused("in use", () => set.AddStructure("CONTROL", "BALL"));
        Refused("too long", () => set.AddStructure("CONTROL", new string('x', 17)));
        Refused("only one", () => Application.CreateApplication());
        Refused("thread", () => System.Threading.Tasks.Task.Delay(1).ContinueWith(t => plan.Id).Wait(9999));
        Refused("arc fields", () => plan.Optimize());
        setup.AddAutomaticNormalTissueObjective(0);
        setup.AddNormalTissueObjective(80, 0, 100, 40, 0.05);
        Check(!plan.OptimizeVMAT().Success && plan.OptimizeVMAT().Success && plan.Dose == null, "optimizing");
        Check(plan.CalculateDose().Success && plan.Dose.DoseMax3D.IsRelativeDoseValue, "percent dose");
    """
    add = 'context.Patient.BeginModifications(); setup.AddMeanDoseObjective(ball, new DoseValue(20, "cGy"), 50);'
    with Eclipse(write_scenario(tmp_path, plan, dose_unit="cGy"), built, locale="de_DE.UTF-8") as site:
        site.do("fail", call="OptimizeVMAT")
        assert plugin(site, body) is None
        assert [(o["type"], o.get("falloff")) for o in site.state()["objectives"]] == [("line", None), ("nto", 0.05)]
        site.do("reload")
        assert site.state()["objectives"] == [{**line, "a": None}]
        assert "not allowed" in plugin(site, add, version="0.0.0.0")
        site.do("approve")
        assert "approved" in plugin(site, add)


@pytest.mark.parametrize("position", ["HFS", "FFP"])
def test_eclipse_measures_a_ball(tmp_path, built, plugin, position):
    body = f"""
        context.Patient.BeginModifications();
        var grown = set.AddStructure("CONTROL", "Grown");
        grown.SegmentVolume = ball.Margin(5);
        set.AddStructure("CONTROL", "Shrunk").SegmentVolume = ball.Margin(-5);
        var shell = set.AddStructure("CONTROL", "Shell");
        shell.SegmentVolume = grown.Sub(ball);
        var image = set.Image; double area = 0;
        for (int k = 0; k < image.ZSize; k++) foreach (var loop in shell.GetContoursOnImagePlane(k)) {{
            Near(loop[0].z, image.Origin.z + k * image.ZRes * image.ZDirection.z, 1e-6);
            area += loop.Select((p, n) => p.x * (loop[(n + 1) % loop.Length].y - p.y)).Sum(); }}
        Near(area * image.ZRes / 1000, grown.Volume - ball.Volume, 1e-6);
        Check(plan.Optimize().Success && !plan.CalculateDose().Success, "no dose without leaf motions");
        Check(plan.CalculateLeafMotions().Success && plan.CalculateDose().Success, "dose");
        var absolute = plan.DoseValuePresentation = DoseValuePresentation.Absolute;
        Near(plan.GetDoseAtVolume(ball, {CAP_SHARE * 100}, VolumePresentation.Relative, absolute).Dose, {CAP_GY}, 0.15);
        var dvh = plan.GetDVHCumulativeData(ball, absolute, VolumePresentation.Relative, 0.25);
        Near(dvh.CurveData[{round(CAP_GY * 4)}].Volume, {CAP_SHARE * 100}, 0.5);
        var dose = plan.Dose; var raw = new int[dose.XSize, dose.YSize];
        dose.GetVoxels(3, raw);
        var at = dose.Origin + dose.XDirection * 7 * dose.XRes + dose.ZDirection * 3 * dose.ZRes;
        Near(dose.VoxelToDoseValue(raw[7, 0]).Dose, 50 + 0.3 * at.x + 0.4 * at.z, 1e-4);
        Near(dose.ZDirection.z, {1 if position == "HFS" else -1}, 0);
    """
    objective = {"structure": "Ball", "type": "mean", "dose": 50, "priority": 50}
    plan = {"dicom": write_ball(tmp_path / "ball", position, arc=False), "objectives": [objective]}
    with Eclipse(write_scenario(tmp_path, plan), built) as site:
        assert plugin(site, body) is None
        check_volumes(site)
        site.do("move_contours", structure="Ball", mm=3)
        check_volumes(site)


def test_eclipse_as_a_custom_executable(tmp_path, ball, built):
    program = f"""
        import json, pythonnet; pythonnet.load("mono")
        import clr; clr.AddReference({str(built / TYPES)!r}); clr.AddReference({str(built / API)!r})
        from VMS.TPS.Common.Model.API import CustomScriptExecutable
        app = CustomScriptExecutable.CreateApplication("test")
        patient = app.OpenPatientById("ball")
        plan = list(list(patient.Courses)[0].PlanSetups)[0]
        seen = [plan.Id, plan.TotalDose.Dose, app.CurrentUser.Name]
        again = lambda: CustomScriptExecutable.CreateApplication("test")
        for call in (patient.BeginModifications, again, app.ClosePatient, lambda: plan.Id):
            try: call()
            except Exception as error: seen.append(error.Message)
        app.Dispose()
        print(json.dumps(seen))
    """
    environment = {**os.environ, "ESAPI_DOUBLE_SCENARIO": str(write_scenario(tmp_path, {"dicom": ball}))}
    result = subprocess.run([sys.executable, "-c", textwrap.dedent(program)], env=environment, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    name, dose, _, write, second, closed = json.loads(result.stdout)
    assert (name, dose) == ("Plan1", 50)
    assert "not allowed" in write and "only one" in second and "closed patient" in closed
