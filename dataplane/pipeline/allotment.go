package pipeline

// leastAllotment is had however short memory is.
const leastAllotment = 512 << 10

// allotment is memory for rows that are not yet records, from the outbox's budget. Only the reader uses it.
type allotment struct{ bytes int }

// renew replaces the allotment by as much of want as half the room allows. The rest is for the rows' records.
func (a *allotment) renew(o *outbox, want int) {
	if want == 0 && a.bytes == 0 { // as for every connector that copies nothing, and the budget's lock is the whole worker's
		return
	}
	a.bytes = min(want, max(o.memory.Add(-a.bytes)/2, leastAllotment))
	o.memory.Add(a.bytes)
}
