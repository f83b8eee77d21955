package disk

import "time"

// PreferSyncAll makes the next large flush use SyncAll, however busy the machine is.
func (d *Disk) PreferSyncAll() {
	d.flusher.turn <- struct{}{}
	d.flusher.policy.lost = time.Hour
	<-d.flusher.turn
}
