import type { MessageInitShape } from "@bufbuild/protobuf";
import { type Client, Code, ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";
import { AdminService } from "./gen/covey/v1/admin_pb.js";
import { type Ask, Verdict } from "./gen/covey/v1/ask_pb.js";
import { CheckoutService } from "./gen/covey/v1/checkout_pb.js";
import { ConsoleService } from "./gen/covey/v1/console_pb.js";
import { type Event, Outcome } from "./gen/covey/v1/event_pb.js";
import { CoveyService, DeltaKind, type PromptRequestSchema, type WatchResponse } from "./gen/covey/v1/service_pb.js";
import { type Session, Status } from "./gen/covey/v1/session_pb.js";
import { WorkspaceService } from "./gen/covey/v1/workspace_pb.js";

export interface Connection {
  url: string;
  token: string;
  /** Picks a tenant of a cluster, for a user who is in several. */
  tenant?: string;
}

/** An answer to an ask. `selections` has the picked labels, or own words, for each question. */
export interface Decision {
  verdict: Verdict;
  reason?: string;
  selections?: string[][];
}

export const allow: Decision = { verdict: Verdict.ONCE };
export const refuse = (reason = ""): Decision => ({ verdict: Verdict.REFUSE, reason });

export interface FollowOptions {
  signal?: AbortSignal;
  /** Called each time the connection breaks. */
  onDrop?: () => void;
  /** How long to go on reconnecting, in milliseconds. The default is a minute. */
  patience?: number;
}

export interface RunOptions extends FollowOptions {
  /** On a cluster, the git URL from which a new session starts, and its branch, tag or commit. */
  repo?: string;
  ref?: string;
  /** More of the request, such as `agent`, `model`, `sessionId` or `caller: { directory }`. */
  request?: MessageInitShape<typeof PromptRequestSchema>;
  /** Given the agent's words as they come. A slow client may miss some. */
  onText?: (text: string) => void;
  /** Given each event of the session's log, once. */
  onEvent?: (event: Event) => void;
  /** Decides what the agent or a subagent asks. Without it, every ask is refused. */
  onAsk?: (ask: Ask) => Decision | Promise<Decision>;
}

export interface Result {
  sessionId: string;
  answer: string;
  /** What the turn changed, as a patch that `git apply` reads. */
  diff: Uint8Array;
}

const final = [Code.NotFound, Code.Unauthenticated, Code.PermissionDenied, Code.Unimplemented];

/** A client of a Covey server. `api`, `workspaces`, `checkout`, `console` and `admin` are its services, method for method. */
export class Covey {
  readonly api: Client<typeof CoveyService>;
  readonly workspaces: Client<typeof WorkspaceService>;
  readonly checkout: Client<typeof CheckoutService>;
  readonly console: Client<typeof ConsoleService>;
  readonly admin: Client<typeof AdminService>;

  constructor(readonly connection: Connection) {
    const transport = createConnectTransport({
      baseUrl: connection.url,
      useBinaryFormat: true,
      interceptors: [(next) => (request) => {
        request.header.set("Authorization", `Bearer ${connection.token}`);
        if (connection.tenant) request.header.set("Covey-Tenant", connection.tenant);
        return next(request);
      }],
    });
    this.api = createClient(CoveyService, transport);
    this.workspaces = createClient(WorkspaceService, transport);
    this.checkout = createClient(CheckoutService, transport);
    this.console = createClient(ConsoleService, transport);
    this.admin = createClient(AdminService, transport);
  }

  /** Watches a session. After a broken connection it goes on from the last event, so none is missed or repeated. */
  async *follow(
    watch: { sessionId: string; afterSeq?: bigint; tree?: boolean; deltas?: boolean },
    { signal, onDrop, patience = 60_000 }: FollowOptions = {},
  ): AsyncGenerator<WatchResponse> {
    let { afterSeq } = watch;
    let failingSince: number | undefined;
    for (;;) {
      const hangUp = new AbortController();
      try {
        for await (const batch of this.api.watch({ ...watch, afterSeq }, { signal: AbortSignal.any([hangUp.signal, signal ?? hangUp.signal]) })) {
          afterSeq = batch.events.at(-1)?.seq ?? afterSeq;
          failingSince = undefined;
          yield batch;
        }
      } catch (error) {
        failingSince ??= Date.now();
        if (signal?.aborted || final.includes(ConnectError.from(error).code) || Date.now() - failingSince > patience) throw error;
      } finally {
        hangUp.abort();
      }
      onDrop?.();
      await new Promise((wake) => setTimeout(wake, Math.min(200 + Date.now() - (failingSince ?? Date.now()), 3000)));
    }
  }

  /** Yields a session's events after one number and up to another, a page at a time. */
  async *events(sessionId: string, afterSeq = 0n, lastSeq?: bigint): AsyncGenerator<Event[]> {
    while (lastSeq === undefined || afterSeq < lastSeq) {
      const { events } = await this.api.listEvents({ sessionId, afterSeq, limit: lastSeq ? Number(lastSeq - afterSeq) : 0 });
      const last = events.at(-1);
      if (!last) return;
      afterSeq = last.seq;
      yield events;
    }
  }

  /** Answers an ask. It is no error if somebody else already has. With its session's directory, a job that a restart interrupted goes on too. */
  async answer(ask: Ask, { verdict, reason, selections = [] }: Decision, directory?: string): Promise<void> {
    const answer = { askId: ask.id, verdict, reason, selections: selections.map((values) => ({ values })) };
    await this.api.answerAsk({ sessionId: ask.sessionId, answer, caller: directory ? { directory } : undefined }).catch((error: unknown) => {
      if (ConnectError.from(error).code !== Code.NotFound) throw error;
    });
  }

  /** What a session changed from an event on, as a patch. It is bytes because files need not be UTF-8. */
  async diff(sessionId: string, fromSeq = 0n): Promise<Uint8Array<ArrayBuffer>> {
    const pieces: Uint8Array<ArrayBuffer>[] = [];
    for await (const { patch } of this.api.diff({ sessionId, fromSeq })) pieces.push(patch.slice());
    return new Uint8Array(await new Blob(pieces).arrayBuffer());
  }

  /** Has a cluster fetch a commit, and returns the caller with which a new session starts from it. */
  async fetch(url: string, ref = "", signal?: AbortSignal): Promise<{ workspace: string; directory: string }> {
    const { workspaceId, directory } = await this.workspaces.fetch({ url, ref }, { signal });
    return { workspace: workspaceId, directory };
  }

  /** Starts a turn and follows it to its end. It throws if the turn fails or is cancelled. An abort leaves the job running. */
  async run(text: string, options: RunOptions = {}): Promise<Result> {
    const { onText, onEvent, onAsk, repo, ref, request } = options;
    if (ref && !repo) throw new Error("ref needs repo");
    if (repo && request?.sessionId) throw new Error("repo starts a new session; a continued one keeps its files");
    const caller = repo ? await this.fetch(repo, ref, options.signal) : {};
    const { session, seq } = await this.api.prompt({ caller, policy: { wait: !!onAsk }, ...request, text } as MessageInitShape<typeof PromptRequestSchema>);
    const sessionId = session!.id;
    const answered = new Set<string>();
    let delivered = false;
    for await (const batch of this.follow({ sessionId, afterSeq: seq, tree: !!onAsk, deltas: !!onText }, options)) {
      for (const event of batch.events) {
        onEvent?.(event);
        const { kind } = event;
        delivered ||= kind.case === "delivered" && kind.value.seqs.includes(seq);
        if (kind.case !== "ended") continue;
        if (kind.value.outcome !== Outcome.FINISHED) throw new Error(`${sessionId}: ${kind.value.error || "the job was cancelled"}`);
        if (delivered) return { sessionId, answer: kind.value.answer, diff: await this.diff(sessionId, seq) };
      }
      for (const delta of batch.deltas) if (delta.kind === DeltaKind.TEXT) onText?.(delta.text);
      for (const ask of batch.sessions.flatMap((each) => each.asks)) {
        if (!onAsk || answered.has(ask.id)) continue;
        answered.add(ask.id);
        await this.answer(ask, await onAsk(ask));
      }
    }
    throw new Error("the event stream ended");
  }
}

/** Whether a session is in the middle of a turn. */
export const isOpen = ({ status }: Session) => ![Status.UNSPECIFIED, Status.IDLE, Status.FAILED].includes(status);

/** Whether undo took an event out of a session's conversation. */
export const isUndone = (session: Session, seq: bigint) => session.undone.some(({ first, last }) => first <= seq && seq <= last);

/** The patterns that a lasting approval of an ask would store. With none, it can only be approved once. */
export const lasting = (ask: Ask) => ask.needs.filter((need) => need.always).map((need) => `${need.permission} ${need.always}`);
