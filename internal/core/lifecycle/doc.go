// Package lifecycle decides what happens to an app next. Everything here is a pure function of what is observed and of
// the time: the packages around it only read and write.
//
// An app is in one State, which its Record holds. Each state has a file, named state_NAME.go, that says all about it.
// This is the way to sleep and back:
//
//	Awake -> Drowsy -> Settling -> Closing -> Asleep [-> WakeQueued] -> Waking -> Awake
//
// A start that fails takes a side road, on which its pods are replaced:
//
//	Waking -> StartFailed -> ClosingFailed -> Restarting -> Waking
//
// So does a wake that must let others have the next free room:
//
//	Waking -> SteppingBack -> WakeQueued -> Waking
//
// An app with light sleep keeps its pods, until it has been idle for long or its room is needed:
//
//	Closing -> Paused -> Drowsy, or Asleep
//
// Stopped is outside them all: a person has scaled the app to zero.
//
// Three kinds of caller move an app:
//
//   - The controller calls Plan, and that Next, which makes every move that is not named below.
//   - The autoscaler calls JudgeGroup, which moves apps between Awake and Drowsy, and says when one should sleep.
//   - Anyone may call RequestSleep, Withdraw, WakeByTraffic and WakeByCommand.
//
// There is one way to sleep. Idleness, the end of an app's hours, another's need for room and a person's command all
// become a SleepRequest, which the controller accepts unless a rule keeps the app awake. The size goes to zero only once
// every DLX pod has agreed.
package lifecycle
