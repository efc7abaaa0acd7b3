package rows

// optionalFields has the bytes of each optional field of a table map, by its number. Each field has entries for the
// columns of some types only.
type optionalFields [256][]byte

const (
	fieldSigns               = 1
	fieldDefaultCharset      = 2
	fieldCharsets            = 3
	fieldNames               = 4
	fieldSetLabels           = 5
	fieldEnumLabels          = 6
	fieldShapes              = 7
	fieldLabelDefaultCharset = 10
	fieldLabelCharsets       = 11
	fieldDimensions          = 13
)

// describe completes the columns, and reports whether the fields had all that those need.
func (o *optionalFields) describe(columns []loggedColumn, server Server) (isValid bool) {
	var numbers, texts, labelled, enums, sets, geometries, vectors []*loggedColumn
	for i := range columns {
		switch c := &columns[i]; c.realCode() {
		case codeTiny, codeShort, codeInt24, codeLong, codeLongLong, codeDecimal, codeFloat, codeDouble, codeYear:
			numbers = append(numbers, c)
		case codeString, codeVarChar, codeBlob, codeCompressedVarChar, codeCompressedBlob:
			texts = append(texts, c)
		case codeEnum:
			labelled = append(labelled, c)
			enums = append(enums, c)
		case codeSet:
			labelled = append(labelled, c)
			sets = append(sets, c)
		case codeGeometry:
			geometries = append(geometries, c)
			if server.IsMariaDB {
				texts = append(texts, c)
			}
		case codeVector:
			vectors = append(vectors, c)
			texts = append(texts, c)
		}
	}
	return readSigns(numbers, o[fieldSigns]) &&
		readCharsets(texts, o[fieldDefaultCharset], o[fieldCharsets], server) &&
		readCharsets(labelled, o[fieldLabelDefaultCharset], o[fieldLabelCharsets], server) &&
		readLabels(enums, o[fieldEnumLabels]) &&
		readLabels(sets, o[fieldSetLabels]) &&
		readDetails(geometries, o[fieldShapes]) &&
		readDetails(vectors, o[fieldDimensions])
}

// readSigns reads a bitmap whose bytes each begin with their highest bit.
func readSigns(columns []*loggedColumn, bitmap []byte) (isValid bool) {
	if len(bitmap) != (len(columns)+7)/8 {
		return false
	}
	for i, c := range columns {
		c.unsigned = bitmap[i/8]&(0x80>>(i%8)) != 0
	}
	return true
}

// readCharsets reads whichever field the server chose: one collation followed by the exceptions to it, or a list.
func readCharsets(columns []*loggedColumn, withExceptions, list []byte, server Server) (isValid bool) {
	if withExceptions == nil {
		in := cursor{rest: list}
		for _, c := range columns {
			c.setCollation(in.packed(), server)
		}
		return !in.failed && len(in.rest) == 0
	}
	in := cursor{rest: withExceptions}
	usual := in.packed()
	for _, c := range columns {
		c.setCollation(usual, server)
	}
	for len(in.rest) > 0 {
		index := in.packed()
		if index >= uint64(len(columns)) {
			return false
		}
		columns[index].setCollation(in.packed(), server)
	}
	return !in.failed
}

func (c *loggedColumn) setCollation(id uint64, server Server) {
	c.collation = id
	c.charset = server.charsetOf(id)
}

func readLabels(columns []*loggedColumn, field []byte) (isValid bool) {
	const maxLabels = 1<<16 - 1
	in := cursor{rest: field}
	for _, c := range columns {
		count := in.packed()
		in.require(count <= maxLabels)
		for ; count > 0 && !in.failed; count-- {
			c.labels = append(c.labels, string(in.packedBytes()))
		}
	}
	return !in.failed
}

func readDetails(columns []*loggedColumn, field []byte) (isValid bool) {
	in := cursor{rest: field}
	for _, c := range columns {
		c.detail = in.packed()
	}
	return !in.failed
}
