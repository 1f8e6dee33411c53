// Each major version of the AI SDK, with the OpenAI provider that goes with it.

export const PACKAGES = { 6: ["ai-6", "@ai-sdk/openai-3"], 7: ["ai", "@ai-sdk/openai"] };

export async function load(version) {
  const [ai, provider] = await Promise.all(PACKAGES[version].map((name) => import(name)));
  return { ...ai, openaiAt: (baseURL) => provider.createOpenAI({ baseURL, apiKey: "unused" }) };
}
