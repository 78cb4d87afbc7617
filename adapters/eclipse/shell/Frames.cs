// Messages on a pipe, as frames.py describes them. The JSON library always writes numbers in the invariant culture.
using System;
using System.IO;
using System.Linq;
using System.Security.Cryptography;
using System.Text;
using System.Web.Script.Serialization;

namespace Priorplan
{
    public class BrokenLink : Exception
    {
        public BrokenLink(string cause) : base(cause) { }
    }

    public static class Frames
    {
        const uint Mark = 0x4E4C5050, Version = 2, MostBytes = 10000000;
        const string Garbled = "a message was garbled", Ended = "the other side has ended";
        public static readonly JavaScriptSerializer Json = new JavaScriptSerializer { MaxJsonLength = int.MaxValue };

        public static byte[] Digest(byte[] bytes)
        {
            using (var sha = new SHA256CryptoServiceProvider()) return sha.ComputeHash(bytes);
        }

        public static byte[] Encode(object message, byte[] array)
        {
            byte[] text = Encoding.UTF8.GetBytes(Json.Serialize(message)), body = Join(text, array);
            uint[] fields = { Mark, Version, (uint)text.Length, (uint)array.Length };
            byte[] head = fields.SelectMany(field => BitConverter.GetBytes(field)).ToArray();
            return Join(head, Digest(head).Take(4).ToArray(), body, Digest(body));
        }

        public static void Send(Stream pipe, byte[] frame)
        {
            try
            {
                pipe.Write(frame, 0, frame.Length);
                pipe.Flush();
            }
            catch (IOException) { throw new BrokenLink(Ended); }
        }

        // A request's JSON. Requests carry no array.
        public static string Receive(Stream pipe)
        {
            int first = pipe.ReadByte();
            if (first < 0) throw new BrokenLink(Ended);
            byte[] head = Join(new[] { (byte)first }, Exactly(pipe, 15));
            uint[] fields = Enumerable.Range(0, 4).Select(index => BitConverter.ToUInt32(head, 4 * index)).ToArray();
            if (fields[0] != Mark || !Exactly(pipe, 4).SequenceEqual(Digest(head).Take(4))) throw new BrokenLink(Garbled);
            if (fields[1] != Version)
                throw new BrokenLink("the button and the engine are of different releases; run priorplan install again");
            if (fields[2] > MostBytes || fields[3] > 0) throw new BrokenLink("a message was too large");
            byte[] body = Exactly(pipe, (int)fields[2]);
            if (!Exactly(pipe, 32).SequenceEqual(Digest(body))) throw new BrokenLink(Garbled);
            return Encoding.UTF8.GetString(body);
        }

        static byte[] Exactly(Stream pipe, int count)
        {
            byte[] bytes = new BinaryReader(pipe).ReadBytes(count);
            if (bytes.Length < count) throw new BrokenLink("a message was cut off");
            return bytes;
        }

        static byte[] Join(params byte[][] parts)
        {
            var joined = new MemoryStream(parts.Sum(part => part.Length));
            foreach (byte[] part in parts) joined.Write(part, 0, part.Length);
            return joined.GetBuffer();
        }
    }
}
