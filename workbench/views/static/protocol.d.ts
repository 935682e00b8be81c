// Written from ../protocol by `make protocol`. Do not edit.

export interface RequestMessage {
  id: string;
  request: KernelRequest;
}

/** What does not wait for its turn: to cancel all work, or that a view has come or the last one gone. */
export interface NoticeMessage {
  notice: "cancel" | "shown" | "gone";
}

/** Asks for the replies that are ready. The kernel sends nothing unasked, since a host may drop that. */
export interface PollMessage {
  poll: string;
}

/** Its buffer is a `Success` or a `Failure`, gzipped. */
export interface ReplyMessage {
  id: string;
}

/** Follows the replies to a poll. */
export interface PollEndMessage {
  polled: string;
  /** What the kernel is working on, if it has said. */
  progress: string;
}

export interface Success {
  reply: AnyReply;
}

export interface Failure {
  error: string;
}

/** What the trait `_state` holds, gzipped. It is sent ahead, so that it shows even while the kernel is busy. */
export interface WidgetState {
  opening: Opening;
  choices: Choices;
}

export interface ShownPane {
  diagram: string;
  view: ViewData;
}

/** What the browser shows, as the trait `_shown` has it, so that Python can draw the same. */
export interface Shown {
  mode: Mode;
  selection: string;
  side: Side;
  heat: Measure | null;
  panes: Array<ShownPane>;
}

/** Marks are by mode. Those of items are the same in every picture, so the diagram has them. */
export interface StoredPicture extends PictureData {
  edge_marks: Record<Mode, Record<number, Array<MarkData>>>;
  heat: Record<Mode, Record<Measure, Record<number, HeatData>>>;
}

export interface StoredValue {
  title: string;
  /** A position in `Report.previews`. */
  preview: number;
}

export interface StoredDescription extends ItemSummary {
  values: Array<StoredValue>;
}

/** What a story says of an item at its end. */
export interface StoredDetails {
  notes: Array<Labelled>;
  values: Array<StoredValue>;
}

/** A diagram with every answer that can be asked of it. */
export interface StoredDiagram extends DiagramData {
  /** The first view comes first. */
  pictures: Array<StoredPicture>;
  /** For a group that is closed at first, the position of the picture in which it is open. */
  opened: Record<number, number>;
  /** The same for closing a group that is open at first. */
  closed: Record<number, number>;
  item_marks: Record<Mode, Record<number, Array<MarkData>>>;
  descriptions: Array<StoredDescription>;
  story_details: Record<Mode, Record<number, StoredDetails>>;
}

export interface ReportOfTheModel {
  look: Look;
  overview: Overview;
  /** The sizes of the inputs, for which a reader can give numbers. */
  symbols: Array<string>;
  texts: Array<TextWithFormulas>;
  formulas: Array<Formula>;
  previews: Array<Preview>;
  feeds: FeedList;
  requirements: SizeRules;
  stories: Record<Mode, StoryData>;
}

export interface Report extends ReportOfTheModel {
  diagrams: Record<string, StoredDiagram>;
}

export interface Histogram {
  counts: Array<number>;
  minimum: string;
  maximum: string;
}

/** One small picture: a feature map, a filter, a photo or a matrix. */
export interface Tile {
  number: number;
  width: number;
  height: number;
  channels: number;
  /** A byte for each channel of each pixel, in base64. */
  pixels: string;
  /** That of its numbers, in words. */
  range: string;
}

/** Some of the tiles of one entry of a batch. */
export interface Sheet {
  tiles: Array<Tile>;
  /** What a tile is; empty if there is only one. */
  noun: string;
  total: number;
  per_sheet: number;
  entry: number;
  entries: number;
  caption: string;
}

export interface Score {
  index: number;
  label: string;
  text: string;
}

/** The best classes of one entry of a batch. */
export interface Ranking {
  title: string;
  scores: Array<Score>;
}

/** A few elements of a value: the first, or those around one that matters. */
export interface Corner {
  rows: Array<Array<string>>;
  /** Which elements these are; empty if they are all. */
  slice: string;
  /** The one that matters, counted row by row. */
  marked: number | null;
}

/** A tensor's value in a few kilobytes. */
export interface Preview {
  title: string;
  type: string;
  statistics: Array<Labelled>;
  corner: Corner;
  histogram: Histogram | null;
  sheet: Sheet | null;
  rankings: Array<Ranking>;
}

export interface NodeLink {
  /** None if the graph lacks the node. */
  item: number | null;
  name: string;
  role: string;
  detail: Wording;
}

export interface LinkSection {
  title: string;
  links: Array<NodeLink>;
}

export interface OutputData {
  label: string;
  type: Wording;
}

export interface Reason {
  question: string;
  answer: string;
  /** The nodes to light up. */
  chain: Array<number>;
}

export interface CalleeData {
  label: string;
  name: string;
}

export interface OpCount {
  op: string;
  count: number;
}

/** The part of a node's description that depends on the mode and the step. */
export interface StoryDetails {
  notes: Array<Labelled>;
  values: Array<Preview>;
  /** How many loops lie around the node, if its values can be asked for in any iteration. */
  loops: number;
}

/** What the inspector shows of a node or a group in every mode, but for its values. */
export interface ItemSummary {
  name: string;
  heading: string;
  kind: string;
  problem: string;
  outputs: Array<OutputData>;
  reasons: Array<Reason>;
  callees: Array<CalleeData>;
  links: Array<LinkSection>;
  attributes: Array<Labelled>;
  ops: Array<OpCount>;
}

/** What the inspector shows of a node or a group. */
export interface Description extends ItemSummary, StoryDetails {
}

/** An input or an output of the model. */
export interface EndData {
  name: string;
  node: number | null;
  type: Wording;
  likely: boolean;
  /** As a user would type it; None for an unknown rank. */
  shape: string | null;
  /** The value to which the user has fixed it, if any. */
  value: string;
}

export interface EndList {
  first: Array<EndData>;
  total: number;
}

/** Something that the input sizes must meet, and the node that demands it. */
export interface RequirementData {
  statement: string;
  reason: string;
  place: PlaceData | null;
}

/** Input sizes at which the model cannot run. */
export interface MisfitData {
  text: string;
  /** The nearest sizes that fit, in words; empty if none were found. */
  offer: string;
}

/** What the open sizes must meet; or with a `misfit`, what the fixed or fed ones should. */
export interface SizeRules {
  requirements: Array<RequirementData>;
  misfit: MisfitData | null;
}

export interface Refusal {
  reason: string;
  ops: Array<string>;
}

/** The model's summary. */
export interface Overview {
  source: string;
  modes: Array<Mode>;
  nodes: number;
  functions: number;
  parameters: number;
  weights: string;
  problems: Array<string>;
  inputs: EndList;
  outputs: EndList;
  signatures: Array<string>;
  signature: string | null;
  call: string;
  ops: Array<OpCount>;
  cannot_run: Array<Refusal>;
  blocking: Array<string>;
}

/** What the user has chosen in the widget. */
export interface Choices {
  passes: string;
  /** The passes that the folding mode shows, also when none are chosen. */
  pipeline: string;
  has_given_passes: boolean;
  /** Each name of an input size, with its number if it has one. */
  sizes: Array<Labelled>;
  executor: string;
  has_given_trace: boolean;
  code: string;
  edit_count: number;
  /** Where the result is saved unless the user says otherwise. */
  file_name: string;
  can_save_a_folder: boolean;
}

/** What the user may say of a picture or a sound, and has said. */
export interface FeedSetting {
  kind: "pixels" | "rate";
  text: string;
}

export interface FeedData {
  name: string;
  /** What the tensor takes. */
  type: string;
  origin: string;
  is_given: boolean;
  /** What the user typed for it, if anything. */
  text: string;
  setting: FeedSetting | null;
  value: Preview | null;
}

export interface FeedList {
  feeds: Array<FeedData>;
  total: number;
  problem: string;
}

export interface PaneData {
  diagram: DiagramData;
  picture: MarkedPicture;
}

/** All that the first picture needs. */
export interface Opening extends PaneData {
  look: Look;
  overview: Overview;
  mode: Mode;
  story: StoryData;
  /** For a comparison. */
  second: PaneData | null;
}

/** The measures with which boxes were sized, and what each kind of op means. */
export interface Look {
  header: number;
  row: number;
  padding: number;
  longest_shape: number;
  kinds: Record<string, string>;
}

export interface CallerData {
  diagram: string;
  title: string;
  node: number;
}

/** What the browser needs to search a graph, to walk its edges, and to find the box in which a node lies. */
export interface DiagramData {
  key: string;
  title: string;
  /** The calls that lead here, outermost first. */
  trail: Array<CallerData>;
  /** What comes before the name of a node in its full name. */
  path: string;
  /** Whether its nodes have one value in a run of the model, and so can be outputs or inputs. */
  can_cut: boolean;
  /** The outermost group. The items below it are nodes. */
  root: number;
  names: Array<string>;
  parent: Array<number>;
  ops: Array<string>;
  /** For each node, its other names: of its tensors, and those that its box shows. Empty if no node has any. */
  aliases: Array<Array<string>>;
  sources: Array<Array<number>>;
}

/** Which groups are open. With `root`, only that group is shown; with `only`, those nodes. */
export interface ViewData {
  open: Array<number>;
  root: number | null;
  only: Array<number> | null;
  /** In a report, the position of its picture in `StoredDiagram.pictures`. */
  stored?: number;
}

export interface PointData {
  x: number;
  y: number;
}

export interface Area extends PointData {
  width: number;
  height: number;
}

export interface FrameData extends Area {
  item: number;
  title: string;
}

export interface RowData {
  kind: RowKind;
  text: Wording;
  key: string;
  weight: number | null;
  callee: number | null;
  born: number;
  /** The steps at which the node starts and stops taking the weight. */
  died: number | null;
  /** Whether another row shows the same weight from then on. */
  is_succeeded: boolean;
}

export interface BoxData extends FrameData {
  kind: string;
  rows: Array<RowData>;
  stripes: Array<string>;
  hidden_edges: number;
  main_callee: number | null;
}

export interface Route {
  /** The points of a cubic Bezier path. */
  curve: Array<PointData>;
  tip: PointData;
}

/** The mark of a quantized edge, by its middle. `item` is the node that quantizes. */
export interface CodesData extends PointData {
  item: number;
  text: string;
  width: number;
}

export interface EdgeData {
  source: number;
  target: number;
  kind: EdgeKind;
  /** None for an edge that is drawn only while one of its ends is selected. */
  route: Route | null;
  codes?: CodesData;
}

export interface PictureData {
  view: ViewData;
  width: number;
  height: number;
  frames: Array<FrameData>;
  boxes: Array<BoxData>;
  edges: Array<EdgeData>;
}

/** How a box, a weight or an edge looks from a step on. Empty text leaves a box its own title or kind. */
export interface MarkData {
  step: number;
  state: State;
  note: string;
  title: string;
  kind: string;
}

export interface HeatData {
  share: number;
  label: string;
  tone: Tone;
}

/** A story's marks on one picture: by item, and by the position of the edge. */
export interface MarksData {
  items: Record<number, Array<MarkData>>;
  edges: Record<number, Array<MarkData>>;
  heat: Record<Measure, Record<number, HeatData>>;
}

export interface MarkedPicture extends PictureData {
  marks: MarksData;
}

export interface StoryRequest {
  method: "story";
  mode: Mode;
}

export interface DiagramRequest {
  method: "diagram";
  key: string;
}

/** A view of a diagram, by default the first, after focusing on nodes, closing a group or revealing some items. */
export interface PictureRequest {
  method: "picture";
  mode: Mode;
  diagram: string;
  view: ViewData | null;
  focus?: Array<number>;
  close?: number;
  reveal?: Array<number>;
}

export interface InspectRequest {
  method: "inspect";
  mode: Mode;
  diagram: string;
  item: number;
  step: number;
  /** As typed: that in which to show a node of a loop, in place of the step's. */
  iteration?: string;
}

/** A diagram with the bodies of the functions that it calls, directly or not, to search in. */
export interface BodiesRequest {
  method: "bodies";
  key: string;
}

export interface FeedsRequest {
  method: "feeds";
}

export interface RequirementsRequest {
  method: "requirements";
}

export type LastingQuery = StoryRequest | DiagramRequest | BodiesRequest | PictureRequest | FeedsRequest | RequirementsRequest;

export type Query = LastingQuery | InspectRequest;

/** The two values of the pair that a step of a comparison shows, and their difference. */
export interface PairRequest {
  method: "pair";
  step: number;
}

/** Other tiles of a value that came with the reply to `source`. A feed's value goes by the feed's name. */
export interface SheetRequest {
  method: "sheet";
  source: InspectRequest | FeedsRequest | PairRequest;
  title: string;
  entry: number;
  first: number;
  enlarged: boolean;
}

export interface CheckRequest {
  method: "check";
}

export interface SaveRequest {
  method: "save";
  path: string;
  /** Whether to save in spite of an old file, or of what is wrong with the graph. */
  insists: boolean;
}

/** The Python that saves the result under this path. */
export interface CodeRequest {
  method: "code";
  path: string;
}

export interface ExportRequest {
  method: "export";
  format: string;
  theme: string;
}

export interface CutRequest {
  method: "cut";
  diagram: string;
  node: number;
  side: "output" | "input";
}

export interface FixRequest {
  method: "fix";
  name: string;
  shape?: string;
  value?: string;
}

/** Gives a named size a number in all inputs. Empty text opens it again. */
export interface SizeRequest {
  method: "size";
  name: string;
  text: string;
}

/** Fixes the inputs' shapes to the nearest that the model takes. */
export interface FitRequest {
  method: "fit";
}

export interface ChooseRequest {
  method: "choose";
  passes?: string;
  executor?: string;
}

export interface Upload {
  name: string;
  base64: string;
}

/** Feeds the tensor `name`, or with an empty one those that a file has. With nothing to feed, it is generated. */
export interface FeedRequest {
  method: "feed";
  name: string;
  text?: string;
  path?: string;
  upload?: Upload;
}

/** Gives the range of the picture that the tensor `name` is fed, or the rate of its sound. */
export interface PrepareRequest {
  method: "prepare";
  name: string;
  text: string;
}

export interface UndoRequest {
  method: "undo";
}

export type EditRequest = CutRequest | FixRequest | SizeRequest | FitRequest | ChooseRequest | FeedRequest | PrepareRequest | UndoRequest;

export type Question = Query | PairRequest | SheetRequest | CheckRequest | SaveRequest | CodeRequest;

export type KernelRequest = Question | ExportRequest | EditRequest;

/** How a check or a save went. If nothing was saved but could be, `way_on` is the label of the button for that. */
export interface Verdict {
  good: boolean;
  text: string;
  way_on?: string;
}

export interface ExportedFile {
  base64: string;
}

/** The reply to each method. An edit has none: the widget's state changes instead. */
export interface Replies {
  story: StoryData;
  diagram: DiagramData;
  bodies: Array<DiagramData>;
  picture: MarkedPicture;
  inspect: Description;
  feeds: FeedList;
  requirements: SizeRules;
  sheet: Sheet;
  pair: StoryDetails;
  code: string;
  check: Verdict;
  save: Verdict;
  export: ExportedFile;
  cut: null;
  fix: null;
  size: null;
  fit: null;
  choose: null;
  feed: null;
  prepare: null;
  undo: null;
}

export type AnyReply = StoryData | DiagramData | Array<DiagramData> | MarkedPicture | Description | FeedList | SizeRules | Sheet | StoryDetails | string | Verdict | ExportedFile | null;

export interface Labelled {
  label: string;
  text: string;
}

export interface PlaceData {
  diagram: string;
  node: number;
}

/** Where a step happens. */
export interface SceneData {
  diagram: string;
  nodes: Array<number>;
  lit: Array<number>;
}

/** A histogram of a tensor's values, in bins of one width from `low` to `high`. */
export interface RangeChart {
  title: string;
  tensor: string;
  counts: Array<number>;
  low: number;
  high: number;
  /** The least and the greatest value. */
  needed: Array<number>;
  /** The least and the greatest that its quantized type can hold. */
  held: Array<number> | null;
}

export interface StepData extends SceneData {
  title: string;
  text: Wording;
  status: string;
  /** Where it happens in the second graph of a comparison. */
  counterpart?: SceneData;
  chart?: RangeChart;
}

export interface JumpData {
  kind: JumpKind;
  steps: Array<number>;
}

export interface CellData {
  text: string;
  /** The number to sort by, in a column of numbers. */
  value: number | null;
}

export interface TableRowData {
  /** The step or the node to which it leads. */
  target: number | PlaceData | null;
  cells: Array<CellData>;
}

export interface TableData {
  title: string;
  columns: Array<string>;
  rows: Array<TableRowData>;
  /** If given, the table shows only while this measure is chosen. */
  measure: Measure | null;
}

/** The lists after `threads` have an entry for each step from 1 on. Times are in microseconds. */
export interface TimelineData {
  peak: string;
  total: string;
  threads: Array<string>;
  lane: Array<number>;
  start: Array<number>;
  duration: Array<number>;
  memory: Array<number>;
}

export interface StoryData {
  home: string;
  /** The diagram that stands beside it, in a comparison. */
  second: string | null;
  result: string | null;
  opening: number;
  /** What its heat can show. */
  measures: Array<Measure>;
  /** What that shows at first. */
  heat: Measure | null;
  totals: Array<Labelled>;
  problem: string;
  steps: Array<StepData>;
  jumps: Array<JumpData>;
  tables: Array<TableData>;
  timeline: TimelineData | null;
}

export type Mode = "graph" | "shapes" | "costs" | "folding" | "execution" | "functions" | "compare" | "diff" | "sensitivity";

export type Measure = "time" | "multiply_adds" | "parameters" | "memory" | "error";

export type Tone = "lit" | "added" | "error";

export type Side = "before" | "difference" | "after" | "result";

export type RowKind = "name" | "weight" | "function" | "end" | "shape" | "unknown";

export type EdgeKind = "data" | "control" | "loop";

export type JumpKind = "unknown" | "evaluation" | "contradiction" | "fold" | "failure" | "NaN" | "dead" | "function" | "difference" | "largest";

export type Operation = "//" | "int" | "min" | "max" | "broadcast" | "if";

export type State = "plain" | "faded" | "absent" | "error" | "warning" | "waiting" | "active" | "ready" | "started" | "running" | "dead" | "added" | "changed" | "removed" | "leaving";

/** A size, as a sum of terms. */
export interface Formula {
  terms: Array<Term>;
}

export interface Term {
  /** In decimal digits, since it may be more than a JavaScript number holds. */
  coefficient: string;
  factors: Array<Factor>;
}

export interface SymbolFactor {
  kind: "symbol";
  name: string;
}

export interface OperationFactor {
  kind: Operation;
  /** For `if`: the usual size, the test, and the size for when the test is 0. */
  operands: Array<Formula>;
}

export type Factor = SymbolFactor | OperationFactor;

/** Only a report has these, since only there does the browser put numbers into formulas. */
export interface TextWithFormulas {
  plain: string;
  /** Words, and the positions of formulas in `Report.formulas`. */
  parts: Array<string | number>;
}

export type Wording = string | number;
