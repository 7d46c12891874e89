# What Torpor writes to put each known kind to sleep. The rest of what it knows of them is in internal/core/scaling/known.go.
clusters.postgresql.cnpg.io: {sleep: {annotation: cnpg.io/hibernation, value: "on"}}
postgresqls.acid.zalan.do: {sizePath: .spec.numberOfInstances}
prometheuses.monitoring.coreos.com: {sizePath: .spec.replicas}
alertmanagers.monitoring.coreos.com: {sizePath: .spec.replicas}
rollouts.argoproj.io: {sizePath: .spec.replicas}
