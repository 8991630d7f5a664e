"""Two chats on one screen."""

from tests.support.server import Say
from tests.support.user import running


async def test_a_second_view_follows_a_chat_in_the_background_from_mid_reply(server):
    server.will(left := Say(["Rivers run ", "downhill."], hold=True, per_second=2), "Hills stay put.")
    async with running(size=(140, 40)) as user:
        await user.send("Of rivers")
        await user.sees("Rivers run")
        first = user.chat
        await user.press("ctrl+n")
        await user.until(lambda: "Rivers run" not in user.screen)
        view = await user.view.add_view(first)
        await user.sees("Of rivers", "Rivers run downhill.")
        await user.ask("Of hills")
        left.release.set()
        await user.until(lambda: view.items[-1].ending)
        assert [[item.text for item in each.items[-2:]] for each in user.view.views] == [
            ["Of hills", "Hills stay put."],
            ["Of rivers", "Rivers run downhill."],
        ]
        assert user.place_of("Hills stay put.")[0] < view.region.x <= user.place_of("Rivers run downhill.")[0]
        await user.view.remove_view(view)
        await user.until(lambda: "Rivers run" not in user.screen)
        await user.send(f"/resume {first.agent.id}")
        await user.until(lambda: user.screen.count("Rivers run downhill.") == 1)


async def test_a_button_in_the_second_view_does_not_act_on_the_current_chat(server):
    server.will(broken := Say("Half", hold=True, finish=None), "Whole.")
    async with running(size=(140, 40)) as user:
        await user.send("First")
        await user.sees("Half")
        first = user.chat
        await user.press("ctrl+n")
        await user.ask("Second")
        await user.view.add_view(first)
        broken.release.set()
        await user.click("Try again")
        await user.sees("only in the current chat")
        assert len(server.requests) == 2
