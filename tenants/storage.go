package tenants

// Storage is a tenant's storage limit beside one measurement of its topics.
type Storage struct {
	Limit Size
	// Stored is on the brokers' disks, for one replica.
	Stored Size
	// Credit is the part of Stored that has been deleted and awaits the brokers' clean-up.
	Credit Size
	// Writers counts the tenant's connectors.
	Writers int
}

// Room returns what may still be written. It is negative beyond the limit.
func (s Storage) Room() Size { return s.Limit - s.Stored + min(s.Credit, s.MostCredit()) }

// MostCredit bounds how much of Credit counts. Credit is an estimate, so this bounds the disk however wrong that is.
func (s Storage) MostCredit() Size { return s.Limit / 2 }

// Slice returns what one connector may write between two measurements.
//
// It is a share of the limit, and not of the room that is left, because a connector may use its slice after the
// others have taken all the room that it saw. All slices together are the most by which the limit can be passed.
func (s Storage) Slice() Size { return s.Limit / 50 / Size(max(s.Writers, 1)) }

// Grant returns what a connector that has to write need bytes may write before it measures again, or 0 if it must
// wait. Usually that is one slice. A change that is larger than a slice must fit the connector's share of the room.
func (s Storage) Grant(need Size) Size {
	switch room := s.Room(); {
	case room > 0 && need <= s.Slice():
		return s.Slice()
	case need <= room/Size(max(s.Writers, 1)):
		return need
	default:
		return 0
	}
}

// Excess returns what a policy that deletes records should free at present.
//
// It starts at 90% of the limit and frees down to 75%, so that the streams need not wait. A connector can still be
// waiting below 90%, with a change that is too large for the room. waiting is the size of the largest possible change
// if some connector waits, and 0 if none does.
func (s Storage) Excess(waiting Size) Size {
	switch {
	case s.Percent() >= 90:
		return s.Stored - s.Limit/4*3
	case waiting > 0 && s.Grant(waiting) == 0:
		return min(s.Stored, s.Limit/8)
	default:
		return 0
	}
}

// Percent returns how full the storage is.
func (s Storage) Percent() int { return int(s.Stored * 100 / s.Limit) }

// Alert returns the alert level, 0, 80 or 100, that follows the one last announced. A level is left only well below
// it, so that neither hovering around it nor each round of a deleting policy announces it again.
func (s Storage) Alert(last int, policy WhenFull) int {
	percent := s.Percent()
	staysFull := percent >= 95 || policy != Pause
	switch {
	case percent >= 100:
		return 100
	case percent < 70:
		return 0
	case last == 100 && staysFull:
		return 100
	case percent >= 80 || last > 0:
		return 80
	default:
		return 0
	}
}

// SegmentBytes returns the size of the files of the tenant's topics. Kafka frees only whole files,
// so one for each partition should come to a small part of the limit.
func (l Limits) SegmentBytes() Size {
	segments := min(max(4*l.MaxPartitions, 16), 8192)
	return min(max(l.StorageBytes/Size(segments), MiB), GiB)
}
