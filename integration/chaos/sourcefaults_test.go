package chaos

import "time"

var sourceFaults = []fault{
	{name: "source restarted", inject: func(r *round) {
		r.source.db.shutDown()
		r.source.db.start()
		r.recover(time.Now())
	}},
	{name: "source crashed", inject: func(r *round) {
		r.source.db.crash()
		r.source.db.start()
		r.recover(time.Now())
	}},
	{
		name: "source failed over with synced slots", only: onPostgres, oldestPostgres: 17, rewinds: true,
		prepare: (*round).addSyncedStandby, inject: (*round).failOver,
	},
	{
		name: "source failed over without them", only: onPostgres, rewinds: true, gap: true,
		prepare: func(r *round) { r.source.addStandby() }, inject: (*round).failOver,
	},
	{
		name: "source restored from a disk snapshot", rewinds: true, gap: true, prepare: (*round).snapshotDisk,
		inject: func(r *round) {
			r.restore()
			r.recover(time.Now())
		},
	},
	{
		name: "source restored and written past the checkpoint", only: onMySQL, rewinds: true, gap: true,
		prepare: (*round).snapshotDisk, inject: (*round).restoreAndWritePast,
	},
	{name: "source failed over to a replica", only: onMySQL, prepare: func(r *round) {
		r.source.addStandby()
		r.deliverCommit()
	}, inject: func(r *round) {
		r.source.atRest(func() {
			r.source.mysql().awaitReplica()
			r.source.db.failOver()
		})
		r.recover(time.Now())
	}},
	{
		name: "source failed over to a replica that lacks a commit", only: onMySQL, rewinds: true, gap: true,
		prepare: func(r *round) {
			r.source.addStandby()
			r.source.mysql().replica.Exec("STOP REPLICA")
			r.deliverCommit()
		},
		inject: (*round).failOver,
	},
	{name: "binlog purged after it was read", only: onMySQL, prepare: func(r *round) {
		r.firstKeptFile = r.source.mysql().rotate()
		r.deliverCommit()
	}, inject: func(r *round) {
		r.whileIsolated(func() { r.source.mysql().purgeBefore(r.firstKeptFile) })
	}},
	{name: "binlog purged before it was read", only: onMySQL, gap: true, inject: func(r *round) {
		r.whileIsolated(func() {
			r.source.commit()
			r.source.mysql().purgeBefore(r.source.mysql().rotate())
		})
	}},
}

// deliverCommit returns once a new commit is among those that the subject has dealt with. A subject that is yet to be
// made will start after it.
func (r *round) deliverCommit() {
	r.source.commit()
	if !r.phase.onboards {
		r.subject.awaitFlow(time.Now())
	}
}

func (r *round) addSyncedStandby() {
	r.source.addStandby()
	r.source.postgres().syncSlots()
	r.onSlot = func() { r.source.postgres().awaitSynced(r.subject.slot) }
	if !r.phase.onboards {
		r.onSlot()
	}
}

func (r *round) failOver() {
	r.source.db.failOver()
	r.recover(time.Now())
}

func (r *round) snapshotDisk() {
	r.restore = r.source.db.snapshotDisk()
	r.deliverCommit()
}

// restoreAndWritePast lets Headgate see the server only once its GTIDs alone no longer show the restore.
func (r *round) restoreAndWritePast() {
	db := r.source.mysql()
	r.whileIsolated(func() {
		givenOut := db.primary().GTIDs()
		r.restore()
		for !db.hasGivenOut(givenOut) {
			r.source.commit()
		}
		r.source.commit()
	})
}

func (r *round) whileIsolated(do func()) {
	r.source.isolate()
	do()
	r.source.reconnect()
	r.recover(time.Now())
}
