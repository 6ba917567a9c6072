//! What a browser asks of the server: tokens, pages and submits.

use anyhow::Result;

use crate::{
    load::Load,
    report::Row,
    request::{FORM, Request, form_order},
    sampling::Bench,
    server::{Guard, ORDERS, Settings, UPLOADS},
    trial::{CONNECTIONS, Call, Store, Trial},
};

const SAMPLE_SECONDS: f64 = 0.4;

struct Route {
    path: &'static str,
    request: Request,
    connections: usize,
    leptos: bool,
}

struct Rates {
    submits: f64,
    token_issues: f64,
}

impl Route {
    async fn start(&self, guard: Guard) -> Result<Trial> {
        let mut settings = Settings::new(guard);
        settings.leptos = self.leptos;
        Trial::start(settings, Store::Redis).await
    }

    /// Tokens are fetched first, and are no part of the submits' time.
    async fn sample(&self, bench: &Bench, guard: Guard) -> Result<Rates> {
        let trial = self.start(guard).await?;
        let pass = async |series, seconds| {
            let mut load = Load::lasting(self.connections, bench.seconds(seconds));
            let mut token_issues = 0.0;
            let mut request = self.request.unique_keys(series);
            if guard == Guard::Forms {
                let issue;
                (request, issue) = trial.with_tokens(load, self.path, &self.request).await?;
                (load.count, token_issues) = (issue.timings.count(), issue.timings.per_second());
            }
            let submits = trial
                .submit(load, &request, Call::First)
                .await?
                .timings
                .per_second();
            anyhow::Ok(Rates {
                submits,
                token_issues,
            })
        };
        pass(0, SAMPLE_SECONDS / 6.0).await?;
        pass(1, SAMPLE_SECONDS).await
    }

    /// The form layer's rates, and the submits per second under `other`.
    async fn compare(&self, bench: &Bench, other: Guard) -> Result<(Rates, f64)> {
        let sample = async |&guard: &Guard| self.sample(bench, guard).await;
        let [forms, other] = bench.interleave([Guard::Forms, other], sample).await?;
        let rates = Rates {
            submits: forms.median_of(|rates| rates.submits),
            token_issues: forms.median_of(|rates| rates.token_issues),
        };
        Ok((rates, other.median_of(|rates| rates.submits)))
    }
}

pub async fn plain(bench: &Bench) -> Result<Vec<Row>> {
    let form = Route {
        path: ORDERS,
        request: Request::post(ORDERS, FORM, form_order()),
        connections: CONNECTIONS,
        leptos: false,
    };
    let (forms, keyed) = form.compare(bench, Guard::Keys).await?;
    let upload = Route {
        path: UPLOADS,
        request: Request::upload(UPLOADS, 5_000_000),
        connections: 4,
        leptos: false,
    };
    let (uploads, unguarded) = upload.compare(bench, Guard::Bare).await?;
    Ok(vec![
        Row::more("token-issue", "requests/s", forms.token_issues, keyed).against("a keyed call"),
        Row::more("form-submit", "requests/s", forms.submits, keyed)
            .against("a keyed call")
            .target(0.85),
        Row::more("upload-5mb", "MB/s", uploads.submits * 5.0, unguarded * 5.0).against("no guard"),
    ])
}

#[cfg(feature = "leptos")]
pub async fn leptos(bench: &Bench) -> Result<Vec<Row>> {
    use anyhow::ensure;
    use onceform::protocol::TOKEN_FIELD;

    use crate::server::{PAGE, SERVER_FN};

    let server_fn = Route {
        path: SERVER_FN,
        request: Request::post(SERVER_FN, FORM, form_order()).header("accept", "application/json"),
        connections: CONNECTIONS,
        leptos: true,
    };
    let (guarded, unguarded) = server_fn.compare(bench, Guard::Bare).await?;

    let pages = async |&guard: &Guard| {
        let trial = server_fn.start(guard).await?;
        let check = |page: &crate::load::Reply| {
            let has_token = str::from_utf8(page.body)?.contains(TOKEN_FIELD);
            ensure!(has_token == (guard == Guard::Forms), "wrong page");
            page.succeeded()
        };
        let pass = async |seconds| {
            let load = Load::lasting(CONNECTIONS, bench.seconds(seconds));
            trial.measure(load, &Request::get(PAGE), check).await
        };
        pass(SAMPLE_SECONDS / 6.0).await?;
        pass(SAMPLE_SECONDS).await
    };
    let [once_form, action_form] = bench.interleave([Guard::Forms, Guard::Bare], pages).await?;
    Ok(vec![
        Row::more(
            "server-rendered-page",
            "requests/s",
            once_form.per_second(),
            action_form.per_second(),
        )
        .against("`ActionForm`"),
        Row::more("server-function", "requests/s", guarded.submits, unguarded).against("no guard"),
    ])
}
