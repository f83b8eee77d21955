// Package backendtest is the test suite that every back end must pass.
//
// It checks all of the contract that one process can see. Durability, and recovery
// from a power cut, need a test that cuts the power.
package backendtest

import (
	"maps"
	"slices"
	"testing"

	"github.com/caslfs/flatfs/backend"
)

var checks = map[string]func(subject){
	"Absent": absent, "RoundTrip": roundTrip, "WholeReads": wholeReads, "OpenFile": openFile,
	"Replace": replace, "FailIfDifferent": failIfDifferent, "Fail": fail, "Renew": renew,
	"SeveralNames": severalNames, "SlicesNotKept": slicesNotKept, "FailedWrite": failedWrite,
	"Staged": staged, "FailedStage": failedStage, "Discard": discard,
	"Remove": remove, "Expire": expire, "ExpireRace": expireRace,
	"List": list, "ListHidesDirs": listHidesDirs, "CancelledList": cancelledList,
	"Traits": traits, "Location": location,
	"Closed": closed, "CloseDiscards": closeDiscards, "CloseWaits": closeWaits,
}

// localChecks are for a back end whose Traits have a Local.
var localChecks = map[string]func(localSubject){
	"Dir": dir, "Usage": usage, "AuditUsage": auditUsage, "Space": space, "Recovery": recovery,
	"Move": move, "Link": link, "Duplicate": duplicate, "MoveObstruction": moveObstruction, "Touch": touch, "Prune": prune,
	"Links": links, "UnreachableShard": unreachableShard, "ListHidden": listHidden, "AbandonedTemps": abandonedTemps,
	"Closed": localClosed,
}

// Run tests a back end. Each call of open must give an empty one, in a place of
// its own. Run closes them.
func Run(t *testing.T, open func(t *testing.T) backend.Backend) {
	run := func(name string, check func(subject)) {
		t.Run(name, func(t *testing.T) { check(newSubject(t, func() backend.Backend { return open(t) })) })
	}
	for _, name := range slices.Sorted(maps.Keys(checks)) {
		run(name, checks[name])
	}
	if newSubject(t, func() backend.Backend { return open(t) }).b.Traits().Local == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(localChecks)) {
		run("Local"+name, func(s subject) { localChecks[name](s.asLocal()) })
	}
}
