// A protoc plugin that writes the OpenAPI document and the API reference.
import { type DescEnum, type DescField, type DescMessage, type DescMethod, type DescService, ScalarType } from "@bufbuild/protobuf";
import { createEcmaScriptPlugin, getComments, runNodeJs } from "@bufbuild/protoplugin";

type Type = DescMessage | DescEnum;

const about = (desc: Parameters<typeof getComments>[0]) => getComments(desc).leading?.trim().replace(/\s*\n\s*/g, " ") || undefined;
const isOurs = (type: Type) => type.typeName.startsWith("covey.");
const names = (type: Type) => (type.kind === "enum" ? type.values.map((value) => value.name) : []);

/** The messages and enums that some methods use, by name. */
function reachable(methods: DescMethod[]): Type[] {
  const found = new Set<Type>(methods.flatMap(({ input, output }) => [input, output]));
  for (const type of found) {
    for (const field of type.kind === "message" ? type.fields : []) {
      const inner = field.message ?? field.enum;
      if (inner && isOurs(inner)) found.add(inner);
    }
  }
  return [...found].sort((a, b) => (a.name < b.name ? -1 : 1));
}

const scalars: Partial<Record<ScalarType, object>> = {
  [ScalarType.STRING]: { type: "string" },
  [ScalarType.BYTES]: { type: "string", contentEncoding: "base64" },
  [ScalarType.BOOL]: { type: "boolean" },
  [ScalarType.DOUBLE]: { type: "number" },
  [ScalarType.INT32]: { type: "integer", format: "int32" },
  [ScalarType.UINT32]: { type: "integer", minimum: 0 },
  [ScalarType.INT64]: { type: ["string", "integer"], format: "int64" },
};
const wellKnown: Record<string, object> = { "google.protobuf.Timestamp": { type: "string", format: "date-time" } };
const reference = ({ name }: { name: string }) => ({ $ref: `#/components/schemas/${name}` });

function fieldSchema(field: DescField): object {
  const type = field.message ?? field.enum;
  const one = !type ? scalars[field.scalar!] : isOurs(type) ? reference(type) : wellKnown[type.typeName];
  if (!one) throw new Error(`${field} has a type that reference.ts does not know`);
  const shaped = field.fieldKind === "list" ? { type: "array", items: one } : field.fieldKind === "map" ? { type: "object", additionalProperties: one } : one;
  return { ...shaped, description: fieldAbout(field) || undefined };
}

const fieldAbout = (field: DescField) => [field.oneof && `One of \`${field.oneof.name}\`.`, about(field)].filter(Boolean).join(" ");
const path = (method: DescMethod) => `/${method.parent.typeName}/${method.name}`;

function openAPI(methods: DescMethod[], types: Type[]): object {
  const body = (type: { name: string }, media = "application/json") => ({ [media]: { schema: reference(type) } });
  const operation = (method: DescMethod) => ({
    operationId: method.name,
    tags: [method.parent.name],
    description: about(method),
    requestBody: { required: true, content: body(method.input) },
    responses: {
      200: method.methodKind === "unary"
        ? { description: "The response.", content: body(method.output) }
        : { description: "One message a line. The last line has an `error` if the call failed.", content: body(method.output, "application/x-ndjson") },
      default: { description: "A failure.", content: body({ name: "Error" }) },
    },
  });
  const schema = (type: Type) => (type.kind === "enum"
    ? { type: "string", description: about(type), enum: names(type) }
    : { type: "object", description: about(type), properties: Object.fromEntries(type.fields.map((field) => [field.jsonName, fieldSchema(field)])) });
  return {
    openapi: "3.1.0",
    info: { title: "Covey", version: "v1", description: "Generated from proto/covey/v1. DO NOT EDIT." },
    security: [{ bearer: [] }],
    paths: Object.fromEntries(methods.filter((method) => method.methodKind !== "client_streaming").map((method) => [path(method), { post: operation(method) }])),
    components: {
      securitySchemes: { bearer: { type: "http", scheme: "bearer" } },
      schemas: {
        Error: { type: "object", properties: { code: { type: "string" }, message: { type: "string" } } },
        ...Object.fromEntries(types.map((type) => [type.name, schema(type)])),
      },
    },
  };
}

function markdown(services: DescService[], types: Type[]): string {
  const link = (type: Type) => (isOurs(type) ? `[${type.name}](#${type.name.toLowerCase()})` : type.name);
  const table = (head: string[], rows: (string | undefined)[][]) => [head, head.map(() => "---"), ...rows].map((cells) => `| ${cells.map((cell = "") => cell.replaceAll("|", "\\|")).join(" | ")} |`).join("\n");
  const typeOf = (field: DescField) => (field.fieldKind === "list" || field.fieldKind === "map" ? `${field.fieldKind} of ` : "") + (field.scalar ? ScalarType[field.scalar].toLowerCase() : link((field.message ?? field.enum)!));
  const stream = (method: DescMethod, side: string) => (method.methodKind === `${side}_streaming` ? "stream of " : "");
  return [
    "<!-- Code generated from proto/covey/v1. DO NOT EDIT. -->",
    "# API reference",
    "Each method is `POST /covey.v1.SERVICE/METHOD`. See [the API](api.md) for how to call it, and [openapi.json](openapi.json).",
    ...services.flatMap((service) => [`## ${service.name}`, about(service), table(["Method", "Takes", "Gives", ""], service.methods.map((method) =>
      [`\`${method.name}\``, stream(method, "client") + link(method.input), stream(method, "server") + link(method.output), about(method)]))]),
    "## Types",
    ...types.flatMap((type) => [`### ${type.name}`, about(type), type.kind === "enum"
      ? table(["Value", ""], type.values.map((value) => [`\`${value.name}\``, about(value)]))
      : type.fields.length ? table(["Field", "Type", ""], type.fields.map((field) => [`\`${field.jsonName}\``, typeOf(field), fieldAbout(field)])) : "It has no fields."]),
  ].filter(Boolean).join("\n\n");
}

runNodeJs(createEcmaScriptPlugin({
  name: "reference",
  version: "v1",
  generateTs(schema) {
    // DaemonService is on the private socket only.
    const services = schema.files.flatMap((file) => file.services).filter(({ name }) => name !== "DaemonService");
    const methods = services.flatMap((service) => service.methods);
    const types = reachable(methods);
    schema.generateFile("openapi.json").print(JSON.stringify(openAPI(methods, types), null, 1));
    schema.generateFile("reference.md").print(markdown(services, types));
  },
}));
