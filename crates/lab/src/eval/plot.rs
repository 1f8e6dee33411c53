//! A report as SVG: a line for each cell, and a panel for each figure.

use std::error::Error;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{Arm, Estimate, Report, Row};

type Drawn<T = ()> = Result<T, Box<dyn Error>>;

const LINE: u32 = 20;
const LABELS: u32 = 250;
const PANEL: u32 = 190;
const TITLE: u32 = 36;
const CAPTION: u32 = 22;
const AXIS: u32 = 26;
/// Okabe-Ito colours, which colour-blind readers can tell apart.
const OURS: RGBColor = RGBColor(0, 114, 178);
const OTHERS: RGBColor = RGBColor(213, 94, 0);

struct Panel {
    caption: &'static str,
    is_share: bool,
    figure: fn(&Row) -> Option<Estimate>,
}

const PANELS: [Panel; 4] = [
    Panel { caption: "succeeded, %", is_share: true, figure: |row| row.success_rate },
    Panel { caption: "followed, %", is_share: true, figure: |row| row.follow_rate },
    Panel { caption: "model calls", is_share: false, figure: |row| row.calls },
    Panel { caption: "tokens in", is_share: false, figure: |row| row.prompt_tokens },
];

pub(super) fn svg(report: &Report) -> Drawn<String> {
    // An empty line stands between kinds of mail.
    let groups = report.rows.chunk_by(|a, b| a.mail == b.mail);
    let lines: Vec<Option<&Row>> =
        groups.flat_map(|rows| [None].into_iter().chain(rows.iter().map(Some))).skip(1).collect();
    let height = TITLE + CAPTION + LINE * lines.len() as u32 + AXIS;
    let mut svg = String::new();
    {
        let size = (LABELS + PANEL * PANELS.len() as u32, height);
        let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        page.fill(&WHITE)?;
        // XML has no way to write a control character.
        let model: String = report.model.chars().filter(|c| !c.is_control()).take(60).collect();
        let title = format!("{model}: {} tasks a cell, with 95% intervals", report.plan.tasks);
        page.draw_text(&title, &("sans-serif", 19).into(), (10, 10))?;
        let (labels, panels) = page.split_vertically(TITLE).1.split_horizontally(LABELS);
        draw_labels(&labels, &lines)?;
        for (area, panel) in panels.split_evenly((1, PANELS.len())).iter().zip(&PANELS) {
            panel.draw(area, &lines)?;
        }
        page.present()?;
    }
    Ok(svg)
}

fn font(side: HPos) -> TextStyle<'static> {
    TextStyle::from(("sans-serif", 15)).pos(Pos::new(side, VPos::Center))
}

fn draw_labels(area: &DrawingArea<SVGBackend<'_>, Shift>, lines: &[Option<&Row>]) -> Drawn {
    let mut above = None;
    for (y, line) in ((CAPTION + LINE / 2) as i32..).step_by(LINE as usize).zip(lines) {
        if let Some(row) = line {
            if above != Some(row.mail) {
                area.draw_text(row.mail.as_str(), &font(HPos::Left), (10, y))?;
            }
            area.draw_text(row.arm.as_str(), &font(HPos::Right), (LABELS as i32 - 4, y))?;
            above = Some(row.mail);
        }
    }
    Ok(())
}

impl Panel {
    fn draw(&self, area: &DrawingArea<SVGBackend<'_>, Shift>, lines: &[Option<&Row>]) -> Drawn {
        let middle = ((PANEL / 2) as i32, (CAPTION / 2) as i32);
        area.draw_text(self.caption, &font(HPos::Center), middle)?;
        let highs = lines.iter().flatten().filter_map(|row| Some((self.figure)(row)?.high));
        let (scale, end) =
            if self.is_share { (100.0, 100.0) } else { (1.0, highs.fold(1.0, f64::max) * 1.05) };
        let mut chart = ChartBuilder::on(area)
            .margin_top(CAPTION)
            .margin_left(14)
            .margin_right(14)
            .x_label_area_size(AXIS)
            .build_cartesian_2d(0.0..end, -(lines.len() as f64)..0.0)?;
        chart
            .configure_mesh()
            .disable_y_mesh()
            .x_labels(4)
            .x_label_formatter(&|x| x.to_string())
            .max_light_lines(0)
            .label_style(("sans-serif", 14))
            .draw()?;
        for (index, row) in lines.iter().enumerate() {
            let Some((row, figure)) = row.and_then(|row| Some((row, (self.figure)(row)?))) else {
                continue;
            };
            let is_ours = matches!(row.arm, Arm::DriftGuard(_) | Arm::NoteOnly);
            let colour = if is_ours { OURS } else { OTHERS };
            let at = |x: f64| (x * scale, -(index as f64 + 0.5));
            let interval = [at(figure.low), at(figure.high)];
            chart.draw_series([PathElement::new(interval, colour.stroke_width(2))])?;
            chart.draw_series([Circle::new(at(figure.value), 4, colour.filled())])?;
        }
        Ok(())
    }
}
