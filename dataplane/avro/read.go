package avro

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"strconv"

	"github.com/hamba/avro/v2"

	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// A schema can come from a tenant's registry, and can make much of a few bytes.
const (
	deepest = 100
	// JSON may be so many times the bytes, and have room for the names of a wide table beside.
	mostGrowth, forNames = 64, 512 << 10
	longestText          = 32 << 20
)

var (
	errMalformed = errors.New("the bytes do not fit their schema")
	readConfig   = avro.Config{MaxByteSliceSize: longestText}.Freeze()
)

// Decoder turns records into JSON, with bytes as base64 and no word of unions. It is not safe for concurrent use.
type Decoder struct {
	// Find returns the schema of an id, or "" if there is none.
	Find   func(id int32) (string, error)
	parsed map[int32]avro.Schema
}

// Alike reports whether two schemas give the same bytes under the same names.
func Alike(a, b string) bool {
	one, oneErr := parse(a)
	other, otherErr := parse(b)
	return oneErr == nil && otherErr == nil && one.Fingerprint() == other.Fingerprint()
}

// JSON returns data as it is unless that is Avro in the wire format. Its error is Find's.
func (d *Decoder) JSON(data []byte) ([]byte, error) {
	if len(data) < 5 || data[0] != magic {
		return data, nil
	}
	id := int32(binary.BigEndian.Uint32(data[1:]))
	s, known := d.parsed[id]
	if !known {
		text, err := d.Find(id)
		if err != nil {
			return nil, err
		}
		const most = 256
		if s, _ = parse(text); d.parsed == nil || len(d.parsed) > most {
			d.parsed = map[int32]avro.Schema{}
		}
		d.parsed[id] = s
	}
	r := reader{Reader: avro.NewReader(nil, 0, avro.WithReaderConfig(readConfig)).Reset(data[5:]), limit: mostGrowth*len(data) + forNames}
	if r.read(s, 0); r.Error != nil {
		return data, nil
	}
	return r.out, nil
}

type reader struct {
	*avro.Reader
	out   []byte
	limit int
}

func (r *reader) read(s avro.Schema, depth int) {
	if r.Error == nil && (depth > deepest || len(r.out) > r.limit) {
		r.Error = errMalformed
	}
	if r.Error != nil {
		return
	}
	switch s := s.(type) {
	case *avro.RefSchema:
		r.read(s.Schema(), depth+1)
	case *avro.UnionSchema:
		var branch avro.Schema
		if i := r.ReadLong(); i >= 0 && i < int64(len(s.Types())) {
			branch = s.Types()[i]
		}
		r.read(branch, depth+1)
	case *avro.RecordSchema:
		r.out = append(r.out, '{')
		for _, field := range s.Fields() {
			r.out = append(jsontext.AppendString(jsontext.Separate(r.out), []byte(field.Name())), ':')
			r.read(field.Type(), depth+1)
		}
		r.out = append(r.out, '}')
	case *avro.ArraySchema:
		r.readBlocks("[]", func() { r.read(s.Items(), depth+1) })
	case *avro.MapSchema:
		r.readBlocks("{}", func() {
			r.out = append(jsontext.AppendString(r.out, r.ReadBytes()), ':')
			r.read(s.Values(), depth+1)
		})
	case *avro.NullSchema:
		r.out = append(r.out, "null"...)
	case *avro.PrimitiveSchema:
		r.readPrimitive(s.Type())
	default:
		r.Error = errMalformed
	}
}

func (r *reader) readBlocks(brackets string, item func()) {
	r.out = append(r.out, brackets[0])
	for count, _ := r.ReadBlockHeader(); count > 0 && r.Error == nil; count, _ = r.ReadBlockHeader() {
		for ; count > 0 && r.Error == nil; count-- {
			r.out = jsontext.Separate(r.out)
			item()
		}
	}
	r.out = append(r.out, brackets[1])
}

func (r *reader) readPrimitive(kind avro.Type) {
	switch kind {
	case avro.Boolean:
		r.out = strconv.AppendBool(r.out, r.ReadBool())
	case avro.Int, avro.Long:
		r.out = strconv.AppendInt(r.out, r.ReadLong(), 10)
	case avro.Float:
		r.out = jsontext.AppendJavaFloat(r.out, float64(r.ReadFloat()), 32)
	case avro.Double:
		r.out = jsontext.AppendJavaFloat(r.out, r.ReadDouble(), 64)
	case avro.Bytes:
		r.out = append(base64.StdEncoding.AppendEncode(append(r.out, '"'), r.ReadBytes()), '"')
	case avro.String:
		r.out = jsontext.AppendString(r.out, r.ReadBytes())
	default:
		r.out = append(r.out, "null"...)
	}
}
