package tensorio_test

import (
	"archive/zip"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kn/kn/dtype"
	"github.com/kn/kn/tensor"
	"github.com/kn/kn/tensorio"
)

func TestReadNPY(t *testing.T) {
	pair, little := tensor.Of([]int16{1, -2}), "\x01\x00\xfe\xff"
	for name, c := range map[string]struct {
		file string
		want *tensor.Tensor
	}{
		"version 1":      {npy(1, header("<i2", "False", "(2,)"), little), pair},
		"version 2":      {npy(2, header("<i2", "False", "(2,)"), little), pair},
		"version 3":      {npy(3, header("<i2", "False", "(2,)"), little), pair},
		"big-endian":     {npy(1, header(">i2", "False", "(2,)"), "\x00\x01\xff\xfe"), pair},
		"Python 2":       {npy(1, header("<i2", "False", "(2L,)"), little), pair},
		"another writer": {npy(1, `{"shape":( 2, ),"fortran_order":False,"descr":"<i2"}`, little), pair},
		"scalar":         {npy(1, header(">f4", "False", "()"), "\x40\x20\x00\x00"), tensor.Scalar[float32](2.5)},
		"no elements":    {npy(1, header("<f8", "True", "(0, 3)"), ""), tensor.Zeros(dtype.F64, 0, 3)},
		"any byte is true": {
			npy(1, header("|b1", "False", "(3,)"), "\x00\x01\xff"), tensor.Of([]bool{false, true, true}),
		},
		"Fortran order": {
			npy(1, header("|u1", "True", "(2, 3, 2)"), "\x00\x06\x02\x08\x04\x0a\x01\x07\x03\x09\x05\x0b"),
			tensor.Of([]uint8{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, 2, 3, 2),
		},
	} {
		got, _, err := tensorio.ReadFile(save(t, "no extension", c.file))
		if !same(got, c.want) {
			t.Errorf("%s: read %v: %v", name, got, err)
		}
	}
}

func wantRefusals(t *testing.T, format tensorio.Format, reports map[string]string) {
	t.Helper()
	for file, report := range reports {
		_, err := tensorio.ReadAll(strings.NewReader(file), format)
		wantError(t, file, err, report)
	}
}

func TestBadNPY(t *testing.T) {
	of := func(descr, shape, elements string) string { return npy(1, header(descr, "False", shape), elements) }
	wantRefusals(t, tensorio.NPY, map[string]string{
		npy(4, header("<f4", "False", "()"), "1234"): "version 4.0",
		"\x93NUMPY\x02\x00\xff\xff\xff\xff":          "over the limit",
		npy(1, "{'descr': [('x', '<f4')]}", ""):      "records",
		of("|O", "()", ""):                           "pickled",
		of("<c8", "()", ""):                          "complex",
		of("<f16", "()", ""):                         `"f16" is not supported`,
		of("<f4", "(-1,)", ""):                       "valid descr, fortran_order or shape",
		of("<f4", "(2,)", "1234"):                    "f32[2] needs 8 bytes, but there are 4",
		of("<f4", "(100000, 100000, 1000)", ""):      "cut short",
		of("<f4", "()", "12345"):                     "goes on after the 4 bytes",
		of("<f4", "(4294967296, 4294967296)", ""):    "too large",
		of("<f4", "(99999999999999999999,)", ""):     "too large",
	})
}

func TestWriteNPYPadsItsHeader(t *testing.T) {
	want := npy(1, fmt.Sprintf("%-117s\n", "{'descr': '|u1', 'fortran_order': False, 'shape': (2,), }"), "\x07\x08")
	if got := encode(t, tensorio.NPY, named{"": tensor.Of([]uint8{7, 8})}); got != want {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

var twoBytes = npy(1, header("|u1", "False", "(2,)"), "\x07\x08")

func TestReadNPZ(t *testing.T) {
	pair := tensor.Of([]uint8{7, 8})
	for _, method := range []uint16{zip.Store, zip.Deflate} {
		file := archive(t, method, "d/", "", "d/x.npy", twoBytes, "__MACOSX/._x.npy", "junk", "5%25.npy", twoBytes)
		got, err := tensorio.ReadAll(strings.NewReader(file), tensorio.NPZ)
		must(t, err)
		wantSame(t, got, named{"d/x": pair, "5%25": pair})
	}
}

func TestBadNPZ(t *testing.T) {
	good, size := archive(t, zip.Store, "x.npy", twoBytes), uint64(len(twoBytes))
	lying := func(h zip.FileHeader) string {
		h.Name = "x.npy"
		return rawArchive(t, &h, twoBytes)
	}
	pickled := archive(t, zip.Deflate, "x.npy", npy(1, header("|O", "False", "()"), "\x80\x04"))
	wantRefusals(t, tensorio.NPZ, map[string]string{
		pickled: `tensor "x": the .npy file holds pickled`,
		archive(t, zip.Store, "x.npy", twoBytes, "x.npy", twoBytes):            `"x" comes twice`,
		archive(t, zip.Store, "x.npy", twoBytes, "notes.txt", ""):              `it holds "notes.txt"`,
		strings.Replace(good, "\x07\x08PK", "\x07\x09PK", 1):                   "checksum",
		lying(zip.FileHeader{Flags: 1}):                                        "encrypted",
		lying(zip.FileHeader{Method: 12}):                                      "method 12",
		lying(zip.FileHeader{CompressedSize64: size, UncompressedSize64: 999}): "claims to unpack 999 bytes",

		lying(zip.FileHeader{Method: zip.Deflate, CompressedSize64: size, UncompressedSize64: 1 << 33}): "claims",
	})
}

func TestNPZNamesMustBeUTF8(t *testing.T) {
	wantRefusals(t, tensorio.NPZ, map[string]string{archive(t, zip.Store, "a\xff.npy", twoBytes): "is not UTF-8"})
}

// A bomb can name the same stored bytes many times.
func TestNPZMembersCannotShareBytes(t *testing.T) {
	large := npy(1, header("|u1", "False", "(1000,)"), strings.Repeat("a", 1000))
	file := []byte(archive(t, zip.Store, "x.npy", large, "y.npy", ""))
	first, second := strings.Index(string(file), "PK\x01\x02"), strings.LastIndex(string(file), "PK\x01\x02")
	const fixedFields = 46
	copy(file[second:], file[first:first+fixedFields])
	wantRefusals(t, tensorio.NPZ, map[string]string{string(file): "overlap"})
}

func TestNamesCannotSteerInAnArchive(t *testing.T) {
	want := named{}
	for i, name := range []string{"", "..", "../../x", "/etc/x", `..\x`, "C:x", "d/", "a/../../x", "%2Fetc%2Fx", "a\x00b"} {
		want[name] = tensor.Scalar(int64(i))
	}
	file := encode(t, tensorio.NPZ, want)
	members, err := zip.NewReader(strings.NewReader(file), int64(len(file)))
	must(t, err)
	for _, member := range members.File {
		if !filepath.IsLocal(member.Name) || strings.ContainsAny(member.Name, "/\\:\x00") {
			t.Errorf("a member is named %q", member.Name)
		}
	}
	got, err := tensorio.ReadAll(strings.NewReader(file), tensorio.NPZ)
	must(t, err)
	wantSame(t, got, want)
}

func TestOrdinaryNamesStayInAnArchive(t *testing.T) {
	for _, name := range []string{"output:0", "dense/kernel", "größe"} {
		file := encode(t, tensorio.NPZ, named{name: tensor.Scalar(true)})
		members, err := zip.NewReader(strings.NewReader(file), int64(len(file)))
		if must(t, err); members.File[0].Name != name+".npy" {
			t.Errorf("%q is stored as %q", name, members.File[0].Name)
		}
	}
}

func info(name, kind, shape string, start, end int) string {
	return fmt.Sprintf(`%q:{"dtype":%q,"shape":%s,"data_offsets":[%d,%d]}`, name, kind, shape, start, end)
}

func object(members ...string) string { return "{" + strings.Join(members, ",") + "}" }

func TestReadSafetensors(t *testing.T) {
	file := safetensors(object(info("half", "BF16", "[]", 1, 3), info("none", "F32", "[0,2]", 1, 1),
		`"__metadata__":{"format":"pt"}`, info("flag", "BOOL", "[1]", 0, 1))+"  ", "\xff\xc0\x3f")
	got, err := tensorio.ReadAll(strings.NewReader(file), "")
	must(t, err)
	wantSame(t, got, named{
		"half": tensor.Scalar(dtype.ToBFloat16(1.5)), "none": tensor.Zeros(dtype.F32, 0, 2), "flag": tensor.Of([]bool{true}),
	})
}

func TestBadSafetensors(t *testing.T) {
	x := info("x", "U8", "[2]", 0, 2)
	of := func(buffer string, members ...string) string { return safetensors(object(members...), buffer) }
	wantRefusals(t, tensorio.Safetensors, map[string]string{
		of("abc", x, info("y", "U8", "[2]", 1, 3)):   `"y" overlaps`,
		of("ab", x, info("y", "U8", "[2]", 0, 2)):    "overlaps",
		of("abcde", x, info("y", "U8", "[2]", 3, 5)): `hole of 1 bytes before tensor "y"`,
		of("ab", x, x):                          `"x" comes twice`,
		of("abc", x):                            "goes on after the 2 bytes",
		of("a", x):                              "need 2 bytes, but there are 1",
		of("ab", info("x", "F32", "[2]", 0, 2)): "it has 2 bytes, but f32[2] takes 8",
		of("ab", info("x", "F8_E4M3", "[2]", 0, 2)):        `"F8_E4M3" is not supported`,
		of("ab", info("x", "U8", "[-2]", 0, 2)):            "negative",
		of("ab", info("x", "U8", "[2]", 2, 0)):             "a start and an end",
		of("a", `"x":{"dtype":"U8","data_offsets":[0,1]}`): "a shape",
		of("", `"__metadata__":{"step":1}`):                "strings",
		of("", "\"\xff\":1"):                               "UTF-8",
		safetensors("{}{}", ""):                            "not a JSON object",
		"a,b,c\n1,2,3\n":                                   "not a safetensors file",
	})
}

func TestWriteSafetensorsAlignsEveryTensor(t *testing.T) {
	got := encode(t, tensorio.Safetensors, named{"a": tensor.Of([]uint8{7}), "b": tensor.Scalar[int16](-2)})
	length := int(binary.LittleEndian.Uint64([]byte(got)))
	want := safetensors(fmt.Sprintf("%-*s", length, object(info("a", "U8", "[1]", 2, 3), info("b", "I16", "[]", 0, 2))),
		"\xfe\xff\x07")
	if got != want || length%8 != 0 {
		t.Errorf("got %q\nwant %q", got, want)
	}
}
