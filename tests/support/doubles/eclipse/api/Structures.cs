using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using VMS.TPS.Common.Model.Types;

namespace VMS.TPS.Common.Model.API
{
    /// <summary>
    /// A geometry that never changes, computed when first needed. Only a drawn one keeps its contours.
    /// </summary>
    sealed class Shape
    {
        internal readonly Lazy<ILookup<int, VVector[]>> Drawn;
        readonly Lazy<Mask> mask;
        readonly Lazy<int> count;

        internal Shape(Func<Mask> compute)
        {
            mask = new Lazy<Mask>(compute);
            count = new Lazy<int>(() => Mask.Count());
        }

        internal Shape(Lazy<ILookup<int, VVector[]>> drawn) : this(() => Mask.Fill(drawn.Value)) { Drawn = drawn; }
        internal Mask Mask { get { return mask.Value; } }
        internal int Count { get { return count.Value; } }
        internal bool IsEmpty { get { return Drawn == null && Count == 0; } }
    }

    public class StructureSet : ApiDataObject
    {
        static readonly string[] NewTypes =
        {
            "AVOIDANCE", "CAVITY", "CONTRAST_AGENT", "CONTROL", "CTV", "DOSE_REGION", "EXTERNAL", "FIXATION", "GTV",
            "IRRAD_VOLUME", "ORGAN", "PTV", "SUPPORT", "TREATED_VOLUME"
        };
        internal readonly List<Structure> structures = new List<Structure>();
        internal readonly Image image;
        readonly string uid;

        internal StructureSet(Patient patient, string id, Node plan) : base(patient, id)
        {
            Node description = Site.Scenario["sets"][plan["set"].Text];
            uid = description["uid"].Text;
            image = new Image(patient, id, description, plan["position"].Text);
            var points = new Lazy<double[]>(() => Site.ReadArray<double>(description["file"].Text, 8));
            foreach (Node item in description["structures"].Items)
            {
                Node own = item;
                Structure structure = Add(own["type"].Text, own["name"].Text);
                structure.number = (int)own["number"].Number;
                if (own["sizes"].Items.Length > 0) structure.shape = Draw(() => Polygons(own, points.Value));
            }
        }

        static IEnumerable<VVector[]> Polygons(Node structure, double[] points)
        {
            int at = 3 * (int)structure["start"].Number;
            foreach (double size in structure["sizes"].Numbers)
            {
                var polygon = new VVector[(int)size];
                for (int n = 0; n < polygon.Length; n++)
                    polygon[n] = new VVector(points[at++], points[at++], points[at++]);
                yield return polygon;
            }
        }

        internal Shape Draw(Func<IEnumerable<VVector[]>> polygons)
        {
            return new Shape(new Lazy<ILookup<int, VVector[]>>(() => polygons().ToLookup(p => image.Plane(p[0].z))));
        }

        /// <summary>Carries out a scenario plan's wishes for the structures.</summary>
        internal void Adapt(Node plan)
        {
            foreach (Node name in plan["empty"].Items)
                if (structures.All(structure => structure.id != name.Text)) Add("ORGAN", name.Text);
            foreach (Node name in plan["high_resolution"].Items) Find(name.Text).fine = true;
        }

        internal Structure Find(string name)
        {
            Structure found = structures.Find(structure => structure.id == name);
            Site.Require(found != null, "There is no structure " + name);
            return found;
        }

        internal void CheckMember(Structure structure)
        {
            Site.Require(structures.Contains(structure), "The structure is not in the plan's structure set");
        }

        Structure Add(string type, string name)
        {
            int number = structures.Count == 0 ? 1 : structures.Max(structure => structure.number) + 1;
            structures.Add(new Structure(this, type, name) { number = number });
            return structures[structures.Count - 1];
        }

        bool Addable(string type, string name)
        {
            return structures.Count < 99 && NewTypes.Contains(type) && Site.IsFreeId(name, 16, structures)
                && !(type == "EXTERNAL" && structures.Any(structure => structure.type == type));
        }

        bool Removable(Structure structure)
        {
            return structures.Contains(structure) && !structure.approved && !owner.AllPlans.Any(
                plan => plan.target == structure || plan.setup.entries.Any(entry => entry.Structure == structure));
        }

        public new string Id
        {
            get { return Read(id); }
            set { Edit(() => { Site.CheckId(value, 16, owner.sets.Values.Where(s => s != this)); id = value; }); }
        }

        public string UID { get { return Read(uid); } }
        public Image Image { get { return Read(image); } }
        public IEnumerable<Structure> Structures { get { return Each(structures); } }
        public bool CanAddStructure(string dicomType, string id)
        {
            Enter(); return Site.Modifying && Addable(dicomType, id);
        }
        public bool CanRemoveStructure(Structure structure) { Enter(); return Site.Modifying && Removable(structure); }

        public Structure AddStructure(string dicomType, string id)
        {
            Structure added = null;
            Edit(() =>
            {
                Site.CheckId(id, 16, structures);
                Site.Require(Addable(dicomType, id), "A structure of type '" + dicomType + "' cannot be added");
                added = Add(dicomType, id);
            });
            return added;
        }

        public void RemoveStructure(Structure structure)
        {
            Edit(() =>
            {
                Site.Require(Removable(structure), "The structure is approved or in use, and cannot be removed");
                structure.removed = structures.Remove(structure);
            });
        }
    }

    public class SegmentVolume : SerializableObject
    {
        internal readonly Image image;
        internal readonly Shape shape;
        internal readonly bool fine;

        internal SegmentVolume(Image image, Shape shape, bool fine) : base(image.owner)
        {
            this.image = image; this.shape = shape; this.fine = fine;
        }

        internal void CheckMatch(Image otherImage, bool otherFine)
        {
            Site.Require(image == otherImage, "The segment volumes belong to different images");
            Site.Require(fine == otherFine, "High-resolution and default-resolution segments cannot be mixed");
        }

        SegmentVolume Derive(Func<Mask> compute) { return new SegmentVolume(image, new Shape(compute), fine); }

        SegmentVolume Combine(SegmentVolume other, bool onlyThis, bool onlyOther, bool both)
        {
            if (other == null) throw new ArgumentNullException("other");
            other.CheckMatch(image, fine);
            return Derive(() => shape.Mask.Combine(other.shape.Mask, onlyThis, onlyOther, both));
        }

        SegmentVolume Grow(bool outward, double[] mm)
        {
            foreach (double distance in mm) Site.InRange(distance, 0, 50, "The margin");
            double[] reaches = mm.Select(distance => distance == 0 ? 0 : Math.Max(distance + Site.MarginError, 0))
                .Select((distance, side) => side % 3 == 2 ? distance / image.spacing : distance).ToArray();
            double[] down = reaches.Take(3).ToArray(), up = reaches.Skip(3).ToArray();
            return Derive(() => outward ? image.Clip(shape.Mask.Expand(down, up)) : shape.Mask.Contract(down, up));
        }

        public SegmentVolume And(SegmentVolume other) { Enter(); return Combine(other, false, false, true); }
        public SegmentVolume Or(SegmentVolume other) { Enter(); return Combine(other, true, true, true); }
        public SegmentVolume Sub(SegmentVolume other) { Enter(); return Combine(other, true, false, false); }
        public SegmentVolume Xor(SegmentVolume other) { Enter(); return Combine(other, true, true, false); }
        public SegmentVolume Not() { Enter(); return Derive(() => shape.Mask.Complement(image.low, image.high)); }

        public SegmentVolume Margin(double marginInMM)
        {
            Enter();
            return Grow(marginInMM >= 0, Enumerable.Repeat(Math.Abs(marginInMM), 6).ToArray());
        }

        public SegmentVolume AsymmetricMargin(AxisAlignedMargins margins)
        {
            Enter();
            return Grow(margins.geometry == StructureMarginGeometry.Outer, margins.distances);
        }
    }

    public class Structure : ApiDataObject
    {
        readonly StructureSet set;
        internal readonly string type;
        internal Shape shape = new Shape(() => Mask.Nothing);
        internal bool fine, approved;
        internal int number;

        internal Structure(StructureSet set, string type, string id) : base(set.owner, id)
        {
            this.set = set; this.type = type;
        }

        internal double CubicCentimetres { get { return shape.Count * set.image.spacing / 1000; } }

        internal Action Remember()
        {
            var before = (Structure)MemberwiseClone();
            return () => { id = before.id; shape = before.shape; fine = before.fine; };
        }

        internal IEnumerable<VVector[]> Contours(int plane)
        {
            return shape.Drawn != null ? shape.Drawn.Value[plane] : shape.Mask.Outline(plane, set.image.Height(plane));
        }

        void CheckSegment() { Site.Require(HasSegment, "The structure " + id + " has no segment"); }
        void CheckEditable() { Site.Require(!approved, "The structure " + id + " is approved"); }

        bool Contains(VVector point)
        {
            return shape.Mask.At((int)Math.Floor(point.x), (int)Math.Floor(point.y), set.image.Plane(point.z));
        }

        public new string Id
        {
            get { return Read(id); }
            set
            {
                Edit(() =>
                {
                    Site.CheckId(value, 16, set.structures.Where(structure => structure != this));
                    if (!approved) id = value;  // version 15 ignores the renaming of an approved structure
                });
            }
        }

        public string DicomType { get { return Read(type); } }
        public bool IsEmpty { get { return Read(shape).IsEmpty; } }
        public bool HasSegment { get { return !IsEmpty; } }
        public bool IsHighResolution { get { return Read(fine); } }
        public double Volume { get { return Read(this).CubicCentimetres; } }
        public int ROINumber { get { return Read(number); } }

        public VVector CenterPoint
        {
            get
            {
                var sum = new VVector();
                Read(shape).Mask.Visit(1, (i, j, k) => sum += set.image.Center(i, j, k));
                return sum / shape.Count;
            }
        }

        public SegmentVolume SegmentVolume
        {
            get { CheckSegment(); return new SegmentVolume(set.image, shape, fine); }
            set
            {
                if (value == null) throw new ArgumentNullException("value");
                Edit(() => { CheckEditable(); value.CheckMatch(set.image, fine); shape = value.shape; });
            }
        }

        public static implicit operator SegmentVolume(Structure structure) { return structure.SegmentVolume; }
        public SegmentVolume And(SegmentVolume other) { return SegmentVolume.And(other); }
        public SegmentVolume Or(SegmentVolume other) { return SegmentVolume.Or(other); }
        public SegmentVolume Sub(SegmentVolume other) { return SegmentVolume.Sub(other); }
        public SegmentVolume Xor(SegmentVolume other) { return SegmentVolume.Xor(other); }
        public SegmentVolume Not() { return SegmentVolume.Not(); }
        public SegmentVolume Margin(double marginInMM) { return SegmentVolume.Margin(marginInMM); }
        public SegmentVolume AsymmetricMargin(AxisAlignedMargins margins)
        {
            return SegmentVolume.AsymmetricMargin(margins);
        }
        public bool IsPointInsideSegment(VVector point) { Enter(); CheckSegment(); return Contains(point); }
        public bool CanConvertToHighResolution() { Enter(); return Site.Modifying && !fine && !approved; }

        public VVector[][] GetContoursOnImagePlane(int z)
        {
            Enter();
            CheckSegment();
            return Contours(set.image.grid.Ascending(2, z)).Select(polygon => (VVector[])polygon.Clone()).ToArray();
        }

        public SegmentProfile GetSegmentProfile(VVector start, VVector stop, BitArray preallocatedBuffer)
        {
            Enter();
            CheckSegment();
            var profile = new SegmentProfile();
            foreach (VVector at in Grid.Line(start, stop, preallocatedBuffer.Length))
                profile.points.Add(new SegmentProfilePoint(at, preallocatedBuffer[profile.Count] = Contains(at)));
            return profile;
        }

        public bool CanEditSegmentVolume(out string errorMessage)
        {
            Enter();
            errorMessage =
                approved ? "The structure is approved" : Site.Modifying ? "" : "Modifications have not begun";
            return errorMessage == "";
        }

        public void ConvertToHighResolution()
        {
            Edit(() =>
            {
                if (fine || approved) throw new InvalidOperationException("The structure cannot be converted");
                fine = true;
            });
        }

        public void ConvertDoseLevelToStructure(Dose dose, DoseValue doseLevel)
        {
            Edit(() =>
            {
                CheckEditable();
                double level = dose.item.Gray(doseLevel);
                var hot = new Mask(set.image.low, set.image.high);
                hot.Complement(hot.Low, hot.High).Visit(
                    1, (i, j, k) => hot.Inside[hot.Index(i, j, k)] = dose.field.At(set.image.Center(i, j, k)) >= level);
                shape = new Shape(() => hot);
            });
        }
    }
}
