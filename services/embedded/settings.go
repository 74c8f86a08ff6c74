package embedded

import (
	"time"

	dc "go.temporal.io/server/common/dynamicconfig"
)

// settings suit one user and one process. The defaults protect a shared cluster from its clients,
// at a cost of 50 ms or more for each activity.
func settings() dc.StaticClient {
	const unlimited = 1_000_000
	return dc.StaticClient{
		// By default the server calls Temporal's version service.
		dc.EnableServerVersionCheck.Key(): false,

		dc.EnableActivityEagerExecution.Key():        true,
		dc.EnableEagerWorkflowStart.Key():            true,
		dc.MatchingNumTaskqueueReadPartitions.Key():  1,
		dc.MatchingNumTaskqueueWritePartitions.Key(): 1,

		dc.TransferProcessorMaxPollRPS.Key():        unlimited,
		dc.TimerProcessorMaxPollRPS.Key():           unlimited,
		dc.TimerProcessorMaxTimeShift.Key():         time.Millisecond,
		dc.RetentionTimerJitterDuration.Key():       time.Minute,
		dc.FrontendRPS.Key():                        unlimited,
		dc.FrontendMaxNamespaceRPSPerInstance.Key(): unlimited,
		dc.HistoryRPS.Key():                         unlimited,
		dc.MatchingRPS.Key():                        unlimited,
		dc.FrontendPersistenceMaxQPS.Key():          unlimited,
		dc.HistoryPersistenceMaxQPS.Key():           unlimited,
		dc.MatchingPersistenceMaxQPS.Key():          unlimited,

		// By default there are 2,000 of these, and each grows a large stack for the one database connection.
		dc.TransferProcessorSchedulerWorkerCount.Key():               16,
		dc.TimerProcessorSchedulerWorkerCount.Key():                  4,
		dc.MemoryTimerProcessorSchedulerWorkerCount.Key():            1,
		dc.VisibilityProcessorSchedulerWorkerCount.Key():             1,
		dc.ReplicationProcessorSchedulerWorkerCount.Key():            1,
		dc.ReplicationLowPriorityProcessorSchedulerWorkerCount.Key(): 1,

		// These serve replication and health checks between machines.
		dc.EnableTransitionHistory.Key():                   false,
		dc.HistoryHealthSignalMetricsEnabled.Key():         false,
		dc.PersistenceHealthSignalMetricsEnabled.Key():     false,
		dc.PersistenceHealthSignalAggregationEnabled.Key(): false,

		// A session's workflow may start again as soon as it has ended.
		dc.WorkflowIdReuseMinimalInterval.Key(): time.Duration(0),
		// The caches would otherwise keep every run for an hour, and grow to hundreds of megabytes.
		dc.HistoryCacheHostLevelMaxSize.Key():     1024,
		dc.HistoryCacheTTL.Key():                  20 * time.Second,
		dc.HistoryCacheBackgroundEvict.Key():      dc.CacheBackgroundEvictSettings{Enabled: true, LoopInterval: 5 * time.Second, MaxEntryPerCall: 1024},
		dc.EventsCacheMaxSizeBytes.Key():          1 << 20,
		dc.EventsHostLevelCacheMaxSizeBytes.Key(): 1 << 20,
		// Only replication reads this one, which takes about three times its stated size.
		dc.XDCCacheMaxSizeBytes.Key(): 64 << 10,
	}
}
