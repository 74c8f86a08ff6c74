import type { Spending } from "@covey/sdk";
import { useState } from "preact/hooks";
import { cost, count, dollars, sum, tokens } from "./format";
import { useLoad } from "./hooks";
import { Meter, Problem } from "./parts";
import { covey } from "./server";

const colours = 6;

export function UsagePage() {
  const [days, setDays] = useState(30);
  const [chosen, setChosen] = useState("");
  const { value, error } = useLoad(() => covey.console.listSpending({ days }), [days]);
  const all = value?.spending ?? [];
  const measure = chosen || (all.some((row) => row.usage?.cost) ? "Cost" : "Tokens");
  const amount = (rows: Spending[]) => sum(rows, (row) => (measure === "Cost" ? row.usage?.cost ?? 0 : tokens(row.usage)));
  const show = measure === "Cost" ? dollars : count;
  const by = (key: "model" | "user") => [...new Set(all.map((row) => row[key]))]
    .map((name) => ({ name, rows: all.filter((row) => row[key] === name) })).sort((a, b) => amount(b.rows) - amount(a.rows));
  const models = by("model");
  const dates = Array.from({ length: days }, (_, i) => new Date(Date.now() - (days - 1 - i) * 864e5).toISOString().slice(0, 10));
  const on = (rows: Spending[], date: string) => amount(rows.filter((row) => row.day === date));
  const peak = Math.max(...dates.map((date) => on(all, date)));
  const ranking = (title: string, groups: typeof models) => (
    <section class="card">
      <h2>{title}</h2>
      {groups.map(({ name, rows }, i) => (
        <div class="ranked"><span class="subject">{name || "You"}</span><b>{show(amount(rows))}</b><Meter label={name} total={amount(all)} parts={[[amount(rows), `series${i % colours}`]]} /></div>
      ))}
      {!groups.length && <p class="muted">No model calls in this time.</p>}
    </section>
  );
  return (
    <div class="page">
      <header>
        <h1>Usage</h1>
        <select class="end" aria-label="Measure" value={measure} onChange={(event) => setChosen(event.currentTarget.value)}><option>Cost</option><option>Tokens</option></select>
        <select aria-label="Period" value={days} onChange={(event) => setDays(Number(event.currentTarget.value))}>{[7, 30, 90].map((n) => <option value={n}>{n} days</option>)}</select>
      </header>
      <Problem error={error} />
      <div class="cards figures">
        <div class="card"><span class="muted">Cost</span><b>{cost(all.map((row) => row.usage))}</b></div>
        <div class="card"><span class="muted">Tokens</span><b>{count(sum(all, (row) => tokens(row.usage)))}</b></div>
        <div class="card"><span class="muted">From cache</span><b>{count(sum(all, (row) => Number(row.usage?.cacheReadTokens ?? 0)))}</b></div>
      </div>
      <section class="card">
        <h2>By day <span class="muted">UTC · at most {show(peak)}</span></h2>
        <div class="columns">
          {dates.map((date) => (
            <div role="img" aria-label={`${date}: ${show(on(all, date))}`} title={`${date}: ${show(on(all, date))}`}>
              {models.map(({ rows }, i) => <span class={`series${i % colours}`} style={{ height: `${(100 * on(rows, date)) / (peak || 1)}%` }} />)}
            </div>
          ))}
        </div>
        <div class="ticks muted"><span>{dates[0]}</span><span>{dates.at(-1)}</span></div>
      </section>
      <div class="cards">{ranking("By model", models)}{ranking("By user", by("user"))}</div>
    </div>
  );
}
