package event

import "encoding/binary"

// AppendRow appends the forms and texts of a row's values, for ParseRow in the same process.
func AppendRow(dst []byte, row []Value) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(row)))
	for i := range row {
		value := &row[i]
		dst = append(dst, byte(value.Form))
		if value.Form == Array {
			dst = AppendRow(dst, value.Elements)
		} else {
			dst = binary.AppendUvarint(dst, uint64(len(value.Text)))
			dst = append(dst, value.Text...)
		}
	}
	return dst
}

// ParseRow reads what AppendRow wrote, and returns what follows it. The row borrows data.
func ParseRow(data []byte) (row Row, rest []byte) {
	count, n := binary.Uvarint(data)
	data = data[n:]
	row = make(Row, count)
	for i := range row {
		row[i].Form = Form(data[0])
		data = data[1:]
		if row[i].Form == Array {
			row[i].Elements, data = ParseRow(data)
			continue
		}
		size, n := binary.Uvarint(data)
		row[i].Text = data[n:][:size]
		data = data[n:][size:]
	}
	return row, data
}
