"""What a rep does in the page, by the names that they see."""

from playwright.sync_api import expect

from morpheus_local.standins.credentials import PASSWORD

DESKTOP = {"viewport": {"width": 1360, "height": 860}}
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
AMARA = "/brief?phone=%2B442079460958"


class Rep:
    def __init__(self, context, email):
        self.email, self.faults, self.sent = email, [], []
        context.on("weberror", lambda error: self.faults.append(str(error.error)))
        context.on("console", self._see)
        context.on("request", lambda request: self.sent.append(request))
        self.page = context.new_page()

    def _see(self, message):
        if "Content Security Policy" in message.text or "Trusted" in message.text:
            self.faults.append(message.text)

    def sign_in(self, email=None):
        self.page.locator("[name=username]").fill(email or self.email)
        self.page.locator("[name=password]").fill(PASSWORD)
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_role("navigation", name="Screens")).to_contain_text("Chat")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name)

    def field(self, name):
        return self.page.get_by_label(name, exact=True).filter(visible=True)

    def sees(self, text):
        expect(self.page.get_by_role("main")).to_contain_text(text)

    def does_not_see(self, text):
        expect(self.page.locator("body")).not_to_contain_text(text)

    def is_on(self, heading):
        expect(self.page.get_by_role("heading", level=1)).to_have_text(heading)

    def go_to(self, screen):
        self.page.get_by_role("navigation", name="Screens").get_by_text(screen).click()

    def write_up(self, notes):
        self.field("Call notes").fill(notes)
        self.button("Write up").click()
        expect(self.button("Log call")).to_be_visible()

    def ask(self, prompt, field="Message"):
        thumbs = self.button("Thumb up for this answer")
        before = thumbs.count()
        self.field(field).fill(prompt)
        self.button("Send").click()
        expect(thumbs).to_have_count(before + 1)

    def bytes_loaded(self):
        """Of the page's own files as they travelled, each counted once."""
        origin, sizes = self.page.evaluate("location.origin"), {}
        for request in self.sent:
            if request.url.startswith(origin) and "/callback" not in request.url:
                sizes.setdefault(request.url, request.sizes()["responseBodySize"])
        return sum(sizes.values())

    def payloads(self, workflow):
        calls = [each for each in self.sent if each.method == "POST" and "/invocations" in each.url]
        return [
            each.post_data_json for each in calls if each.post_data_json["workflow"] == workflow
        ]
