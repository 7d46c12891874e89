// What the server sends. The Go types of the same names say what the fields mean.

type Phase = "Awake" | "Drowsy" | "Closing" | "Paused" | "Asleep" | "Waking" | "Stopped" | "Failed"

interface App {
  namespace: string
  name: string
  kind: string
  group?: string
  phase: Phase
  since?: string
  size: number
  next: string
  reason?: { code: string; message: string }
  caution?: string
  guess?: string
  heldUntil?: string
}

interface Member extends App {
  id: string
  target: string
  labels: Record<string, string>
}

interface Update {
  namespace: string
  changed: Member[]
  gone: string[]
  live: boolean
  notes: string[]
}

interface Moment {
  at: string
  detail: string
}

interface Span {
  from: string
  until: string
  phase: Phase
  class?: string
}

interface Explanation extends App {
  woke?: Moment
  slept?: Moment
  failure?: Moment
  diagnosis?: { detail: string }
  timeline: Span[]
  addresses: string[]
  problems: string[]
  pods: { name: string; state: string }[]
  warnings: { time: string; object: string; reason: string; message: string }[]
}

interface Details {
  apps: Explanation[]
}

interface Saving {
  asleepShare: number
  wakes: number
  cpuHours: number
  memoryGiBHours: number
  gpuHours: number
  money?: number
}

interface GroupSaving extends Saving {
  date?: string
  group: string
  dryRun: boolean
}

interface DailySavings {
  since: string
  until: string
  by: string
  currency?: string
  items: GroupSaving[]
  days: GroupSaving[]
  total: Saving
  estimate?: Saving
  notes: string[]
}

interface ActionReport {
  id: string
  progress?: string
  warnings?: string[]
  failure?: string
  losesData?: boolean
  done?: boolean
  until?: string
}

interface Failure {
  error: string
  status: number
}

// What the page makes of it.

/** An Environment is a group, or an app that is in none. */
interface Environment {
  namespace: string
  target: string
  name: string
  apps: Member[]
}

type Action = "wake" | "hold" | "unhold" | "sleep"

/** A View is one screen. refresh is called whenever the fleet or an action has news. */
interface View {
  title: string
  element: HTMLElement
  refresh(): void
}

type Child = Node | string | false | undefined
