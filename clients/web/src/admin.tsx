import { Access, type AuditEntry } from "@covey/sdk";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count, dateTime, dollars, visible } from "./format";
import { useAction, useLoad } from "./hooks";
import { Copyable, Meter, Problem, Rows } from "./parts";
import { covey, sessionLink } from "./server";

const maxEntries = 10_000;

export const AdminPage = () => <div class="page"><header><h1>Admin</h1></header><Quotas /><Tokens /><Hosts /><Audit /></div>;

function Table({ head, rows, none }: { head: string[]; rows?: ComponentChildren[][]; none: string }) {
  if (!rows?.length) return <p class="muted">{rows && none}</p>;
  return <div class="table"><table><thead><tr>{head.map((name) => <th>{name}</th>)}</tr></thead><tbody>{rows.map((cells) => <tr>{cells.map((cell) => <td>{cell}</td>)}</tr>)}</tbody></table></div>;
}

const quotaNames: Record<string, string> = { jobs: "Open jobs", daily_tokens: "Tokens today", monthly_cost: "Cost this month", daily_steps: "Steps today", daily_minutes: "Minutes today" };

function Quotas() {
  const { value, error } = useLoad(() => covey.admin.getQuota({}), [], 10_000);
  return <>
    <Problem error={error} />
    <div class="cards figures">
      {value?.allowances.map(({ name, used, limit }) => {
        const show = name === "monthly_cost" ? dollars : count;
        return (
          <div class="card">
            <span class="muted">{quotaNames[name] ?? name}</span><b>{show(used)}</b><span class="muted">{limit ? `of ${show(limit)}` : "no limit"}</span>
            {limit > 0 && <Meter label={name} total={limit} parts={[[used, used >= limit ? "bad" : "series0"]]} />}
          </div>
        );
      })}
    </div>
  </>;
}

function Tokens() {
  const { busy, error, run } = useAction();
  const list = useLoad(() => covey.admin.listTokens({}), [busy]);
  const [secret, setSecret] = useState("");
  const roleName = (role: Access) => Access[role].toLowerCase();
  function create(form: HTMLFormElement) {
    const fields = new FormData(form);
    return run(async () => {
      setSecret((await covey.admin.createToken({ name: String(fields.get("name")), role: Number(fields.get("role")) })).secret);
      form.reset();
    });
  }
  const revoke = (id: string, name: string) => confirm(`Revoke ${name}? Whatever uses it will stop working.`) && run(() => covey.admin.revokeToken({ id }));
  return (
    <section class="card">
      <h2>API tokens</h2>
      <Table head={["Name", "Role", "Made by", "Expires", ""]} none="There are no tokens." rows={list.value?.tokens.map((token) => [
        token.name, roleName(token.role), token.creator, dateTime(token.expires),
        <button class="plain small danger" aria-label={`Revoke ${token.name}`} onClick={() => revoke(token.id, token.name)}>Revoke</button>,
      ])} />
      <form class="actions" onSubmit={(event) => { event.preventDefault(); create(event.currentTarget); }}>
        <input name="name" aria-label="Token name" placeholder="Name" required />
        <select name="role" aria-label="Role">{[Access.VIEWER, Access.MEMBER, Access.ADMIN].map((role) => <option value={role}>{roleName(role)}</option>)}</select>
        <button class="primary" disabled={busy}>Create token</button>
      </form>
      {secret && <><Copyable label="Secret" value={secret} /><p class="muted">Copy it now: it is shown only once.</p></>}
      <Problem error={error ?? list.error} />
    </section>
  );
}

function Hosts() {
  const { value, error } = useLoad(() => covey.console.listHosts({}), [], 10_000);
  return (
    <section class="card">
      <h2>Sandbox hosts</h2>
      <Table head={["Address", "Views", "At work"]} none="No host holds a view of this tenant's." rows={value?.hosts.map((host) => [host.address, String(host.views), String(host.busyViews)])} />
      <Problem error={error} />
    </section>
  );
}

function Audit() {
  const [days, setDays] = useState(1);
  const { value = [], error } = useLoad(async () => {
    let entries: AuditEntry[] = [];
    const since = { seconds: BigInt(Math.floor(Date.now() / 1000) - days * 86400) };
    for await (const page of covey.admin.listAudit({ since })) entries = entries.concat(page.entries).slice(-maxEntries);
    return entries.reverse();
  }, [days]);
  return (
    <section class="card audit">
      <header>
        <h2>Audit log {value.length === maxEntries && <span class="muted">the latest {count(maxEntries)}</span>}</h2>
        <select class="end" aria-label="Period" onChange={(event) => setDays(Number(event.currentTarget.value))}><option value={1}>24 hours</option><option value={7}>7 days</option><option value={30}>30 days</option></select>
      </header>
      <Problem error={error} />
      <Rows items={value} height={34} label="Audit log" row={(entry) => (
        <div class="entry" title={visible(entry.detail)}>
          <span class="muted wide">{dateTime(entry.time)}</span><span class="subject">{entry.actor}</span>
          {entry.job ? <a class="subject" href={sessionLink(entry.job)}>{entry.action}</a> : <span class="subject">{entry.action}</span>}
          <span class="subject mono muted wide">{visible(entry.detail)}</span><span class={`tag ${entry.outcome === "OK" ? "good" : entry.outcome ? "bad" : "busy"}`}>{entry.outcome || "running"}</span>
        </div>
      )} />
    </section>
  );
}
