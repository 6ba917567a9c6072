//! The page at `/lab`: a row for each guard. `public/lab.js` fires the duplicates.

use axum::response::Html;
use leptos::prelude::*;

use super::guard::Guard;
use crate::frame::{Frame, Intro, Tab};

struct About {
    title: &'static str,
    use_for: &'static str,
    fails_when: &'static str,
}

fn about(guard: Guard) -> About {
    match guard {
        Guard::None => About {
            title: "No guard",
            use_for: "Reads, and writes that are harmless to repeat.",
            fails_when: "Anything is sent twice. Every copy runs.",
        },
        Guard::Token => About {
            title: "Form token",
            use_for: "Any form: double clicks, reloads, Back and retries all get the first result.",
            fails_when: "The server dies mid-run. Nothing runs twice, but the outcome is unknown.",
        },
        Guard::Key => About {
            title: "Idempotency key",
            use_for: "API clients that retry on a timeout and can't fetch a token first.",
            fails_when: "Redis loses the key, which then looks new, or a client makes a new key per retry.",
        },
        Guard::LocalLock => About {
            title: "Local lock",
            use_for: "One process doing work that no database can guard, after checking that it isn't done.",
            fails_when: "There is a second server. Each has locks of its own.",
        },
        Guard::RedisLock => About {
            title: "Redis lock",
            use_for: "The same across servers, when you already run Redis.",
            fails_when: "A holder stalls past its lease, or a failover loses the lock. Check the fence.",
        },
        Guard::ZooKeeperLock => About {
            title: "ZooKeeper lock",
            use_for: "The same across servers, when a lock must survive a failover.",
            fails_when: "A holder stalls past its session and writes without checking the fence.",
        },
        Guard::RowLock => About {
            title: "Row lock",
            use_for: "Reading, deciding and writing one busy row, such as a balance.",
            fails_when: "The row doesn't exist yet, or the work is slow: each waiter holds a connection.",
        },
        Guard::Version => About {
            title: "Version",
            use_for: "Edits that rarely clash, or that span the time a person takes to think.",
            fails_when: "Clashes are common, or the work has effects before the write that loses.",
        },
        Guard::State => About {
            title: "State machine",
            use_for: "One-way steps such as pay, ship and cancel, even when events come late.",
            fails_when: "A state can be entered twice, so that a late copy looks like a new step.",
        },
        Guard::Unique => About {
            title: "Unique index",
            use_for: "Rows with a natural key, such as an order number. The last line of defence.",
            fails_when: "Each copy makes up its own key, or the work has effects outside the transaction.",
        },
        Guard::Dedup => About {
            title: "Dedup table",
            use_for: "Any work in one transaction. Its result is kept with it, and a repeat gets that.",
            fails_when: "The work has effects outside the database, or a copy comes after the purge.",
        },
        Guard::OrderFlow => About {
            title: "Order flow",
            use_for: "Orders and payments: a lock keeps copies from the work, and an index backs it up.",
            fails_when: "Each copy has its own order number. Take the number from the submission.",
        },
        Guard::Resumable => About {
            title: "Resumable route",
            use_for: "Forms that move money: exactly once, through a crash or the loss of Redis.",
            fails_when: "The work has effects outside the database. Make those a payment flow.",
        },
        Guard::Payment => About {
            title: "Payment flow",
            use_for: "Charging a card and then booking. Any server finishes it, even if the sender has gone.",
            fails_when: "The bank ignores its key, or has forgotten it by the time that the charge is retried.",
        },
    }
}

pub async fn page() -> Html<String> {
    let page = || {
        let scripts = view! { <script type="module" src="/lab.js"></script> };
        view! {
            <Frame tab=Tab::Lab lab=true scripts=scripts.into_any()>
                <Intro
                    heading="Choose a guard"
                    intro="Each guard stands alone here, with nothing behind it to hide a failure. Fire real duplicates at one, and see how many the database counts."
                />
                <Dials />
                <div id="load-error" class="notice bad" hidden>
                    <p role="alert">"The list of guards didn't load, so nothing can be fired yet."</p>
                    <button>"Try again"</button>
                </div>
                <ul class="stack">{Guard::ALL.into_iter().map(row).collect_view()}</ul>
                <template id="request" inner_html=TIMELINE_LINE></template>
            </Frame>
        }
        .to_html()
    };
    Html(Owner::new().with(page))
}

const TIMELINE_LINE: &str = r#"<li><span class="number"></span><span class="track"><i></i></span><span class="outcome"></span></li>"#;

#[component]
fn Dials() -> impl IntoView {
    let options = |values: &[u32], chosen, unit| {
        let option = |&value| view! { <option value=value selected=value == chosen>{format!("{value}{unit}")}</option> };
        values.iter().map(option).collect_view()
    };
    view! {
        <div class="dials">
            <div class="field">
                <label for="copies">"Copies at once"</label>
                <select id="copies">{options(&[2, 5, 10, 20], 5, "")}</select>
            </div>
            <div class="field">
                <label for="delay">"Work takes"</label>
                <select id="delay">{options(&[0, 100, 500, 2000], 500, " ms")}</select>
            </div>
            <div class="field">
                <label for="late">"Then a late copy"</label>
                <select id="late"><option value="no">"No"</option><option value="yes">"Yes"</option></select>
            </div>
            <p class="hint">
                "Over HTTP/1.1 a browser sends six requests at a time, so further copies arrive late."
                <noscript>" The lab needs JavaScript."</noscript>
            </p>
        </div>
    }
}

fn row(guard: Guard) -> impl IntoView {
    let about = about(guard);
    view! {
        <li class="card guard" id=guard.name()>
            <h2>{about.title} <code>{format!("POST {}", guard.path())}</code></h2>
            <dl>
                <div><dt>"Use it for"</dt><dd>{about.use_for}</dd></div>
                <div><dt>"It fails when"</dt><dd>{about.fails_when}</dd></div>
            </dl>
            <button class="primary" aria-label=format!("Fire duplicates: {}", about.title) disabled>"Fire duplicates"</button>
            <p class="off" hidden></p>
            <div class="trial" hidden>
                <p class="verdict" role="status"></p>
                <ol class="timeline"></ol>
            </div>
        </li>
    }
}
