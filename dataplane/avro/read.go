package avro

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"strconv"

	"github.com/hamba/avro/v2"

	"github.com/headgate-cdc/headgate/internal/lib/jsontext"
)

// These bound the decoder's work. A schema can come from a tenant's registry, and a hostile one can expand a few
// bytes into an enormous document.
const (
	maxDepth = 100
	// The JSON may be maxGrowth times as long as the Avro, plus roomForNames for the column names of a wide table.
	maxGrowth    = 64
	roomForNames = 512 << 10
	maxTextBytes = 32 << 20

	maxCachedSchemas = 256
)

var (
	errMalformed = errors.New("the bytes do not fit their schema")
	readConfig   = avro.Config{MaxByteSliceSize: maxTextBytes}.Freeze()
)

// Decoder turns records into plain JSON: bytes become base64, and a union becomes its value, without the name of
// its branch. It is not safe for concurrent use.
type Decoder struct {
	// Find returns the schema of an id, or "" if there is none.
	Find   func(id int32) (string, error)
	parsed map[int32]avro.Schema
}

// Alike reports whether two schemas encode the same bytes under the same names, whatever their annotations.
func Alike(a, b string) bool {
	one, err := parse(a)
	if err != nil {
		return false
	}
	other, err := parse(b)
	if err != nil {
		return false
	}
	return one.Fingerprint() == other.Fingerprint()
}

// JSON decodes data if it is Avro in Confluent's wire format, and returns anything else unchanged.
// It fails only if Find does.
func (d *Decoder) JSON(data []byte) ([]byte, error) {
	if len(data) < headerBytes || data[0] != magic {
		return data, nil
	}
	s, err := d.schemaOf(int32(binary.BigEndian.Uint32(data[1:])))
	if err != nil {
		return nil, err
	}
	r := reader{
		in:    avro.NewReader(nil, 0, avro.WithReaderConfig(readConfig)).Reset(data[headerBytes:]),
		limit: maxGrowth*len(data) + roomForNames,
	}
	r.read(s, 0)
	if r.in.Error != nil {
		return data, nil
	}
	return r.out, nil
}

// schemaOf returns nil if the schema is unknown or invalid. No bytes fit that.
func (d *Decoder) schemaOf(id int32) (avro.Schema, error) {
	if s, known := d.parsed[id]; known {
		return s, nil
	}
	text, err := d.Find(id)
	if err != nil {
		return nil, err
	}
	if d.parsed == nil || len(d.parsed) > maxCachedSchemas {
		d.parsed = map[int32]avro.Schema{}
	}
	s, _ := parse(text)
	d.parsed[id] = s
	return s, nil
}

// reader converts one record. It stops at the first error, which it keeps in in.Error.
type reader struct {
	in    *avro.Reader
	out   []byte
	limit int
}

func (r *reader) read(s avro.Schema, depth int) {
	if r.in.Error != nil {
		return
	}
	if depth > maxDepth || len(r.out) > r.limit {
		r.in.Error = errMalformed
		return
	}
	switch s := s.(type) {
	case *avro.RefSchema:
		r.read(s.Schema(), depth+1)
	case *avro.UnionSchema:
		branch := r.in.ReadLong()
		if branch < 0 || branch >= int64(len(s.Types())) {
			r.in.Error = errMalformed
			return
		}
		r.read(s.Types()[branch], depth+1)
	case *avro.RecordSchema:
		r.out = append(r.out, '{')
		for _, field := range s.Fields() {
			r.out = jsontext.Separate(r.out)
			r.out = jsontext.AppendString(r.out, []byte(field.Name()))
			r.out = append(r.out, ':')
			r.read(field.Type(), depth+1)
		}
		r.out = append(r.out, '}')
	case *avro.ArraySchema:
		r.readBlocks("[]", func() { r.read(s.Items(), depth+1) })
	case *avro.MapSchema:
		r.readBlocks("{}", func() {
			r.out = jsontext.AppendString(r.out, r.in.ReadBytes())
			r.out = append(r.out, ':')
			r.read(s.Values(), depth+1)
		})
	case *avro.NullSchema:
		r.out = append(r.out, "null"...)
	case *avro.PrimitiveSchema:
		r.readPrimitive(s.Type())
	default:
		r.in.Error = errMalformed
	}
}

// readBlocks reads an array or a map. Avro writes both as counted blocks of items, up to an empty block.
func (r *reader) readBlocks(brackets string, readItem func()) {
	r.out = append(r.out, brackets[0])
	for r.in.Error == nil {
		count, _ := r.in.ReadBlockHeader()
		if count <= 0 {
			break
		}
		for ; count > 0 && r.in.Error == nil; count-- {
			r.out = jsontext.Separate(r.out)
			readItem()
		}
	}
	r.out = append(r.out, brackets[1])
}

func (r *reader) readPrimitive(kind avro.Type) {
	switch kind {
	case avro.Boolean:
		r.out = strconv.AppendBool(r.out, r.in.ReadBool())
	case avro.Int, avro.Long:
		r.out = strconv.AppendInt(r.out, r.in.ReadLong(), 10)
	case avro.Float:
		r.out = jsontext.AppendJavaFloat(r.out, float64(r.in.ReadFloat()), 32)
	case avro.Double:
		r.out = jsontext.AppendJavaFloat(r.out, r.in.ReadDouble(), 64)
	case avro.Bytes:
		r.out = append(r.out, '"')
		r.out = base64.StdEncoding.AppendEncode(r.out, r.in.ReadBytes())
		r.out = append(r.out, '"')
	case avro.String:
		r.out = jsontext.AppendString(r.out, r.in.ReadBytes())
	default:
		r.out = append(r.out, "null"...)
	}
}
