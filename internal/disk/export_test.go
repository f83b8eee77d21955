package disk

// PreferSyncAll makes the next large flush use syncfs, however busy the machine is.
func (d *Disk) PreferSyncAll() { d.commits.PreferSyncAll() }
