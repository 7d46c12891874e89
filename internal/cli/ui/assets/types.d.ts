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
  queue?: { place?: number; for: string }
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
  pools: Pool[]
  notes: string[]
  down: string[]
  live: boolean
}

interface Pool {
  namespace: string
  name: string
  places: number
  holders: { name: string; doing: string }[]
  queue: string[]
  others: string[]
}

interface Requirement {
  key: string
  operator: "in" | "notin" | "=" | "==" | "!=" | "exists" | "!" | "gt" | "lt"
  values: string[]
}

interface Filter {
  words: string[]
  requirements: Requirement[]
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
  graph: Graph
}

interface Graph {
  layers: string[][]
  edges: { from: string; to: string }[]
  cut: boolean
}

interface Demand {
  workloads: number
  cpu: number
  memoryGiB: number
  gpus: number
  monthlyCost?: number
}

interface Prospect extends Demand {
  namespace: string
  name: string
  kind: string
  enrolled: boolean
  canSleep: boolean
  routing?: string
  obstacles: { problem: string; cure: string }[]
}

interface Plan {
  items: Prospect[]
  total: Demand
  canSleep: Demand
  currency?: string
  notes: string[]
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
  byTime: boolean
  currency?: string
  items: GroupSaving[]
  days: GroupSaving[]
  total: Saving
  estimate?: Saving
  notes: string[]
}

interface Target {
  namespace: string
  target: string
}

/** The Go type has its Targets too. */
interface Order {
  action: Action
  for?: string
  losesData?: boolean
  overrules?: string
}

interface Step {
  state: "busy" | "done" | "failed" | "asks"
  text: string
  warnings?: string[]
  losesData?: boolean
  overrules?: string
}

interface ActionReport {
  id: string
  steps: Step[]
}

interface Failure {
  error: string
  status: number
}

// What the page makes of it.

/** An Environment is a group, or an app that is in none. */
interface Environment extends Target {
  key: string
  name: string
  apps: Member[]
}

interface Row {
  element: HTMLElement
  /** It has no apps once it is gone. */
  show(apps: Member[], matches: boolean): void
}

type Action = "wake" | "hold" | "unhold" | "sleep"

/** A View is one screen. refresh is called whenever the fleet or an action has news. */
interface View {
  title: string
  element: HTMLElement
  refresh(): void
}

type Child = Node | string | false | undefined
