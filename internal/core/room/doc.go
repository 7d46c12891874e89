// Package room decides which apps give way to pods that have no room, and which wait. It does no I/O.
//
// Decide looks at the whole cluster each time, and so corrects itself if the scheduler gives a place to another pod:
//
//  1. A tenant is an app or a group that runs. It may give way if it is warm, or once its turn is over (tenant.go).
//  2. A waiter is a pod that has no room, or one that an app at zero is about to make (waiter.go).
//  3. The ledger has what each node and each quota holds (ledger.go). Whether a pod could run on a node at all is in
//     cluster.go, volumes.go, devices.go and neighbours.go.
//  4. The waiters are taken in the order in which they came, and each is booked into the ledger, so that no two count on
//     one place (plan.go).
//  5. The plans become requests for sleep, and notes in the records of the apps that wait (decide.go, words.go).
package room
