// Runs a job on a cluster from a git URL, follows it up, and pushes the result as a branch:
//   node cluster.js URL REF BRANCH PROMPT FOLLOW-UP
import { Covey } from "@covey/sdk";

const [repo, ref, branch, prompt = "", followUp = ""] = process.argv.slice(2);
const covey = new Covey({ url: process.env.COVEY_SERVER!, token: process.env.COVEY_TOKEN! });
const { sessionId } = await covey.run(prompt, { repo, ref });
const { answer } = await covey.run(followUp, { request: { sessionId } });
const { commit } = await covey.workspaces.push({ sessionId, branch });
console.log(answer, commit);
