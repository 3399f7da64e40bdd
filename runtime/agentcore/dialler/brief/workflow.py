"""A brief for the rep who is about to call. Code looks up, the model words it, and code checks."""

import asyncio
import json
from dataclasses import replace
from datetime import datetime
from typing import Any

from strands.types.content import Messages

from agentcore.dialler.brief.events import FactsEvent
from agentcore.dialler.brief.facts import Brief, Briefing, brief_of, sources_of
from agentcore.dialler.brief.words import CallBrief, Words
from agentcore.dialler.crm import contacts
from agentcore.dialler.crm.contacts import Who
from agentcore.dialler.crm.directory import Directory
from agentcore.dialler.crm.records import DETAIL_SECONDS, Records
from agentcore.dialler.workflow import RepWorkflow
from agentcore.knowledge import search
from agentcore.lookups import hubspot_of
from morpheus_llm.deadline import deadline, remaining
from morpheus_llm.errors import MorpheusError
from morpheus_llm.guardrail import stage_guardrail
from morpheus_llm.providers.parts import save_turn

PASSAGES = 3
_REQUEST = "Brief me for a call with this contact, from these CRM records."


class DiallerWorkflow(RepWorkflow[Who, Briefing]):
    input_model = Who
    smoke_test = {"phone": "+1 202 555 0100"}  # a number that is reserved for fiction

    async def run(self, input: Who) -> Briefing:
        settings = self.config.settings
        found = await asyncio.to_thread(Directory(hubspot_of(self.config), settings).find, input)
        if (status := contacts.status_of(found)) != "found":
            return Briefing(status=status, contacts=found)

        contact, records = found[0], Records(self.config, found[0])
        zone, _ = await asyncio.gather(self.zone(), records.load())
        for part, error in records.missing.items():
            self.warn(MorpheusError(error.code, f"The brief lacks the {part}. {error}"))
        now = datetime.now(zone)
        brief = brief_of(contact, records, now, input.phone, settings.phone_region)
        briefing = Briefing(status=status, contacts=found, brief=brief)
        self.emit(FactsEvent(output=briefing).model_dump(mode="json"))

        sources = sources_of(contact, brief, now, settings.business)
        with deadline(remaining(settings.deadline_seconds) * 0.9):  # so that the facts get back
            await self._add_words(brief, sources | {"playbook": await self._playbook(brief)})
        return briefing

    async def _playbook(self, brief: Brief) -> list[str]:
        """The passages that bear on the deals' stages and on what was said last."""
        topics = [deal.stage for deal in brief.deals] or ["first call discovery"]
        topics += [task.subject for task in brief.tasks[:3]] + [a.text for a in brief.activity[:3]]
        query = " ".join(topics).strip()[:1000] or "next step"
        searching = asyncio.to_thread(
            search.passages, self.config, "playbook", query, self.ctx.tenant_id, PASSAGES
        )
        try:
            found = await asyncio.wait_for(searching, remaining(4 * DETAIL_SECONDS) / 4)
        except (MorpheusError, TimeoutError) as error:
            cause = str(error) or "It took too long."
            self.warn(MorpheusError("unavailable", f"The brief lacks the playbook. {cause}"))
            return []
        return [passage.text for passage in found]

    async def _add_words(self, brief: Brief, sources: dict[str, Any]) -> None:
        """The model sees no earlier turn, so that no other contact can blend into this brief."""
        memory, facts = self.agent.memory_for(self.options), json.dumps(sources, ensure_ascii=False)
        # As context, or one note that the guardrail dislikes would block the contact's every brief.
        self.options = replace(self.options, session_id=None, context=facts)
        words = Words(brief, facts, self.emit)
        # A guardrail may yet block the answer that a line is part of.
        if self._emit and not stage_guardrail():
            self.options.on_partial_output = words.add_partial
        try:
            words.add(dict((await self.ask(_REQUEST, output=CallBrief)).structured_output))
        except MorpheusError as error:
            brief.missing = sorted([*brief.missing, "summary"])
            self.warn(MorpheusError(error.code, f"The brief lacks the model's summary. {error}"))
        said = brief.model_dump_json(include={*CallBrief.model_fields})
        turn: Messages = [
            {"role": "user", "content": [{"text": f"{_REQUEST}\n{facts}"}]},
            {"role": "assistant", "content": [{"text": said}]},
        ]
        await save_turn(memory, turn, self.warn, learn=False)  # for follow-up questions
