package scan

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/spanfeed/spanfeed/internal/source/mysql/protocol"
)

func TestAPoolOutlastsItsRoundOnlyForAMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var spare sparePool
		first := spare.take(nil)
		first.idle, first.open, first.busiest, first.full = make([]*protocol.Conn, 4), 4, 1, true
		spare.keep(first)
		time.Sleep(longestIdle / 2)
		if spare.take(nil) != first || first.full || first.open != 1 {
			t.Errorf("the next round does not get the connection that was used, with room for more: %+v", first)
		}
		spare.keep(first)
		time.Sleep(2 * longestIdle)
		if spare.take(nil) == first {
			t.Error("a round gets a pool that was closed")
		}
	})
}
