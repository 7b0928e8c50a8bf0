package scan

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAPoolOutlastsItsRoundOnlyForAMoment(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var spare sparePool
		first := spare.take(nil)
		first.full = true
		spare.keep(first)
		time.Sleep(longestIdle / 2)
		if spare.take(nil) != first || first.full {
			t.Error("the next round does not get the pool, or may not add to it")
		}
		spare.keep(first)
		time.Sleep(2 * longestIdle)
		if spare.take(nil) == first {
			t.Error("a round gets a pool that was closed")
		}
	})
}
