// Types for checking the console's JSDoc. They follow the schemas of ../openapi.yaml.

interface Rights {
  publish: string[];
  subscribe: string[];
  queues: string[];
  manage: string[];
  presence: string[];
  deny: string[];
  /** True for an admin too. */
  monitor: boolean;
  admin: boolean;
}

interface Me {
  user: string | null;
  rights: Rights | null;
  namespace: string | null;
  namespaces: string[];
  token_time_left_ms: number | null;
  login_required: boolean;
  release: string;
  ports: Port[];
}

interface Port {
  service: string;
  port: number;
  tls: boolean;
}

interface Credentials {
  user: string;
  /** Or a secret, or a token. */
  password: string;
  isToken: boolean;
}

interface Message {
  topic: string;
  seq?: string;
  attempts?: number;
  reply?: string;
  headers?: { name: string; value?: string; value_base64?: string }[];
  payload?: string;
  payload_base64?: string;
}

interface Connection {
  id: string;
  protocol: string;
  peer: string;
  name: string;
  user: string;
  subscriptions: number;
  backlog: number;
  holding_up: number;
  paused: boolean;
  broker: string;
}

interface Broker {
  id: string;
  name: string;
  release: string;
  state: "serving" | "draining" | "silent";
  stats: Stats;
}

interface Queue {
  name: string;
  patterns: string[];
  waiting: number;
  delayed: number;
  held: number;
  consumers: number;
  oldest_age_ms: number;
  lifetime: "durable" | "memory" | "temporary";
  paused: boolean;
  attempts: number;
  backoff_ms: number;
  deadline_ms: number;
  max: number;
  ttl_ms: number;
}

interface Job {
  id: string;
  queue: string;
  state: "held" | "ready" | "blocked" | "delayed" | "dead";
  attempts: number;
  priority: number;
  age_ms: number;
  due_in_ms?: number;
  key?: string;
  behind?: string;
  holder?: string;
  last_error?: string;
  dead_reason?: "attempts" | "ttl" | "rejected";
  payload_size: number;
  message: Message;
}

interface Totals {
  delivered: number;
  acknowledged: number;
  failed: number;
}

interface Consumer {
  id: string;
  holder: string;
  prefetch: number;
  held: number;
  priority: number;
  age_ms: number;
  totals: Totals;
}

interface Exchange {
  name?: string;
  name_base64?: string;
  type: string;
  durable: boolean;
  auto_delete: boolean;
  internal: boolean;
  delays: boolean;
  alternate?: string;
  bindings: number;
}

interface Binding {
  destination?: string;
  destination_type: "queue" | "exchange";
  key?: string;
  arguments: { name: string; value?: string; value_base64?: string }[];
}

type Stats = Record<string, number>;

/** One page of the console. It lasts for as long as the user, rights and namespace stay the same. */
interface View {
  element: HTMLElement;
  /** Called about once a second while the broker answers, whether or not the view is shown. */
  sample?(): Promise<void>;
  /** Called after `sample`, while the view is shown. */
  refresh?(): Promise<void>;
  show?(): void;
  hide?(): void;
  close?(): void;
}
