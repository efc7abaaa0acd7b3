package source

// Memory is a connector's part of the worker's memory.
type Memory interface {
	// Add changes what the connector holds, and returns how much more it may take, which can be negative.
	Add(bytes int) (room int)
}

// minReservation is granted however short memory is, so that every connector can make progress.
const minReservation = 512 << 10

// Reservation is memory for rows that are not yet records. The zero Reservation holds none.
type Reservation struct {
	bytes int
}

// Bytes returns its size.
func (r *Reservation) Bytes() int { return r.bytes }

// Renew replaces the reservation by as much of want as fits into half of the room.
// The other half is left for the records that the rows will become.
func (r *Reservation) Renew(memory Memory, want int) {
	// Most connectors never reserve anything, and the budget's lock is shared by the whole worker.
	if want == 0 && r.bytes == 0 {
		return
	}
	room := memory.Add(-r.bytes)
	r.bytes = min(want, max(room/2, minReservation))
	memory.Add(r.bytes)
}
