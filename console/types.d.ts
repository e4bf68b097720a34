// The parts of the API's replies that the console reads.

type Right = "view" | "search" | "edit" | "erase" | "watch";
type Caller = { name: string; rights: Right[] };
type Rect = { x: number; y: number; w: number; h: number };
type LiveBox = { track: number; person: number | null; box: Rect };

type Camera = {
  name: string;
  label: string | null;
  up: boolean;
  reason: string | null;
  detail: string | null;
  codec: string | null;
  width: number | null;
  height: number | null;
  overloaded: boolean;
};

type Visit = {
  track: number;
  camera: string;
  started: string;
  last_seen: string;
  open: boolean;
  description: Record<string, number>;
  confidence: number | null;
};

type Person = {
  person: number;
  name: string | null;
  held: boolean;
  first_seen: string;
  last_seen: string;
  tracks: number;
  cameras: string[];
  cover: Visit;
  version: number;
  undo: string | null;
};

type Journey = Person & { visits: Visit[] };
type Match = Person & { score: number; visit: Visit };
type Suggestion = {
  suggestion: number;
  merge: boolean;
  confidence: number;
  from: Person;
  visit: Visit;
  to: Person;
  to_visit: Visit;
};

type Route = { from: string; to: string; links: number; typical_seconds: number; overlap: boolean };

type Counted = { visitors: number; visits: number; returns: number; in: number; out: number; seconds: number };

type Total = Counted & {
  local: string;
  kind: "site" | "camera" | "zone" | "line" | "camera_flow" | "zone_flow";
  camera: string | null;
  name: string | null;
  to_camera: string | null;
  to_name: string | null;
};

type Today = {
  date: string;
  time_zone: string | null;
  cameras: { name: string; zones: { name: string; occupancy: number }[] }[];
};

type Watch = {
  id: number;
  name: string;
  staff: boolean;
  reason: string | null;
  by: string;
  until: string;
  pictures: number[];
  can_match: boolean;
};

type Alert = {
  time: string;
  watch: Watch;
  confidence: number;
  visit: Visit;
  person: Person;
  confirmed: boolean | null;
};

type SinkHealth = {
  name: string;
  up: boolean;
  behind: number;
  delivered: number;
  refused: number;
  set_aside: number;
  detail?: string;
};

type EdgeHealth = { name: string; up: boolean; overloaded: boolean; reports: number; late: number; lost: number };

type Health = {
  problems: string[];
  load: { overloaded: boolean };
  disk: { durable: boolean; free_bytes?: number };
  sinks: SinkHealth[];
  edges?: EdgeHealth[];
  erasures: number;
};

type Link = {
  type: "person.linked";
  time: string;
  person: number;
  camera: string;
  track: number;
  from_camera: string;
  from_track: number;
  from_time: string;
  confidence: number;
};

type SiteEvent =
  | Link
  | { type: "person.corrected"; person: number; was: number; track: number }
  | { type: "person.merged"; person: number; was: number }
  | { type: "person.erased"; person: number };

/** What a page is opened with. `signal` fires when the user leaves it. */
type Opening = { id: string; query: URLSearchParams; signal: AbortSignal };
type Child = Node | string | false | null | undefined | Child[];
